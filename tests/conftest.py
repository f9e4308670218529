import os
import shutil
from functools import cache, partial
from itertools import count

import polars as pl
import pytest
import vl_convert
from hypothesis import HealthCheck, settings
from support import require

import polars_clfeval

settings.register_profile(
    "usual",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("glance", settings.get_profile("usual"), max_examples=5)
settings.register_profile("thorough", settings.get_profile("usual"), max_examples=600)
settings.load_profile(os.environ.get("CLFEVAL_HYPOTHESIS", "usual"))


def pytest_xdist_setupnodes():
    """The workers fill all cores, so threads of linear algebra would only spin."""
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"


def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in getattr(item, "fixturenames", ()):
            item.add_marker("browser")


def pytest_generate_tests(metafunc):
    if "call" in metafunc.fixturenames and metafunc.definition.get_closest_marker("engines"):
        metafunc.parametrize("call", ["eager", "in-memory", "streaming"], indirect=True)


@pytest.fixture
def call(request):
    """Call a method of the namespace eagerly, and under the mark `engines` lazily on each too."""
    engine = getattr(request, "param", "eager")

    def run(frame, method, *args, **kwargs):
        if engine == "eager":
            return getattr(frame.clf, method)(*args, **kwargs)
        result = getattr(frame.lazy().clf, method)(*args, **kwargs)
        assert isinstance(result, pl.LazyFrame)
        collected = result.collect(engine=engine)
        assert collected.schema == result.collect_schema()
        return collected

    return run


@pytest.fixture(scope="session", autouse=True)
def bundle_vega_once():
    """Altair would bundle it anew for each page, which takes seconds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vl_convert, "javascript_bundle", cache(vl_convert.javascript_bundle))
        yield


@pytest.fixture(scope="session")
def browser():
    require(shutil.which("chromium"), "chromium on PATH", "CLFEVAL_REQUIRE_BROWSER")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="session")
def tabs(browser):
    """A tab for each setting, and their faults. A new one for each test would triple the time."""
    faults = []

    @cache
    def tab(**settings):
        context = browser.new_context(offline=True, **settings)
        context.set_default_timeout(15_000)
        context.on("console", lambda line: line.type == "error" and faults.append(line.text))
        context.on("weberror", lambda event: faults.append(event.error))
        context.on("request", lambda r: r.url.startswith("http") and faults.append(r.url))
        return context.new_page()

    return tab, faults


@pytest.fixture
def open_page(tabs, tmp_path):
    """Show a chart or a report in place of the last one. Any error or request fails the test."""
    (tab, faults), numbers = tabs, count()
    faults.clear()

    def show(item, width=1200, height=900, interpreted=False, **settings):
        path = tmp_path / f"{next(numbers)}.html"
        options = {"inline": True, "embed_options": {"renderer": "svg", "ast": interpreted}}
        item.save(path, **({} if isinstance(item, polars_clfeval.Report) else options))
        page = tab(**settings)
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(media="screen")
        page.mouse.move(0, 0)
        page.goto(path.as_uri())
        page.wait_for_function("!document.querySelector('.vega-embed:not(:has(svg.marks))')")
        assert page.evaluate("window.injected") is None
        return page

    yield show
    assert not faults


@pytest.fixture
def on_phone(open_page):
    """Show a chart or a report on a small screen that is touched."""
    return partial(open_page, width=360, height=700, is_mobile=True, has_touch=True)
