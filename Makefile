PYTHON ?= python3
# What the library and its `duckdb` and `pandas` extras require, each pinned to its floor.
FLOORS = import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
	extras = project["optional-dependencies"]; \
	print("\n".join(project["dependencies"] + extras["duckdb"] + extras["pandas"]).replace(">=", "=="))
# NumPy's x86 vector code, and the races that are run again without it.
VECTOR_CODE = X86_V3 X86_V4 AVX512_ICL AVX512_SPR
SORTING = "^ROC AUC" "^average precision" "^weighted AUC" "^AUC in 1,000"
PYTEST = -m pytest -q -n auto --dist worksteal
NUMBERS = read core metrics tables stats monitoring holdout
QUICK = $(PYTEST) -m "not slow" $(addprefix tests/,$(NUMBERS))
# Each docstring's example, every method eager and lazy, and other libraries' frames.
SMOKE = $(PYTEST) -m "not slow and not spark" tests/api/test_docstring_examples.py tests/core tests/interop

.PHONY: demo docs test test-quick test-spark test-oldest test-rt64 lint bench bench-memory simulate

demo: .venv-examples/ready
	.venv-examples/bin/python examples/quickstart.py

docs: .venv-docs/ready
	PATH="$(CURDIR)/.venv-docs/bin:$$PATH" mkdocs build

test: .venv-test/ready
	.venv-test/bin/python $(PYTEST) -m "not spark"

test-quick: .venv-test/ready
	CLFEVAL_HYPOTHESIS=glance .venv-test/bin/python $(QUICK)

test-spark: .venv-test/ready
	.venv-test/bin/pip install -q -e ".[spark]"
	.venv-test/bin/python -m pytest -q -m spark

test-oldest: .venv-oldest/ready
	CLFEVAL_HYPOTHESIS=glance .venv-oldest/bin/python $(SMOKE)

test-rt64: .venv-rt64/ready
	CLFEVAL_HYPOTHESIS=glance .venv-rt64/bin/python $(SMOKE)

lint: .venv-lint/ready
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	.venv-lint/bin/mypy

# `make bench RACE=small` runs the races whose names match.
ifdef RACE
bench: .venv-bench/ready
	.venv-bench/bin/python benchmarks/speed.py "$(RACE)"
else
bench: .venv-bench/ready .venv-nannyml/ready
	.venv-bench/bin/python benchmarks/speed.py
	NPY_DISABLE_CPU_FEATURES="$(VECTOR_CODE)" .venv-bench/bin/python benchmarks/speed.py $(SORTING)
	.venv-bench/bin/python benchmarks/monitoring.py drift
	.venv-nannyml/bin/python benchmarks/monitoring.py estimate
endif

bench-memory: .venv-bench/ready
	.venv-bench/bin/python benchmarks/memory.py
	.venv-bench/bin/python benchmarks/cliffs.py

simulate: .venv-bench/ready
	.venv-bench/bin/python benchmarks/simulate.py
	.venv-bench/bin/python benchmarks/simulate_comparisons.py
	.venv-bench/bin/python benchmarks/simulate_findings.py
	.venv-bench/bin/python benchmarks/simulate_labels.py
	.venv-bench/bin/python benchmarks/simulate_monitoring.py
	.venv-bench/bin/python benchmarks/simulate_warnings.py

# An environment per extra of the same name.
.venv-%/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -e ".[$*]"
	touch $@

.venv-oldest/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(PYTHON) -c '$(FLOORS)' > $(@D)/floors.txt
	$(@D)/bin/pip install -q -e ".[test]" -r $(@D)/floors.txt
	touch $@

.venv-rt64/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -e ".[test]" "polars[rt64]"
	$(@D)/bin/python -c 'import polars as pl; assert pl.get_index_type() == pl.UInt64'
	touch $@
