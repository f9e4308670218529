site_name: polars-clfeval
strict: true
use_directory_urls: false
exclude_docs: "*.py\n__pycache__"
extra_css: [wide.css]
hooks: [docs/site.py]
watch: [README.md, examples, polars_clfeval]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.top, search.highlight]

validation:
  anchors: warn
  omitted_files: warn

markdown_extensions: [md_in_html, pymdownx.highlight, pymdownx.superfences, toc: {permalink: true}]

plugins:
  - search:
      separator: '[\s\-.,:=()\[\]"/]+'  # So that `df.clf.roc(` finds `roc`.
  - offline  # So that search works from disk.
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 1
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

# The hook adds the pages of the methods and the examples.
nav:
  - Overview: index.md
  - tutorial.md
  - Gallery: gallery.md
  - Guide:
      - recipes.md
      - scikit-learn.md
      - labels.md
      - intervals.md
      - comparing.md
      - few-labels.md
      - holdout.md
      - monitoring.md
      - charts.md
      - tallies.md
  - metrics.md
  - reference.md
  - definitions.md
  - stability.md
  - CHANGELOG.md
  - measured.md
  - performance.md
  - architecture.md
