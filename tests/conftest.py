import os

import polars as pl
import pytest
from hypothesis import HealthCheck, settings

import polars_clfeval  # noqa: F401

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=600)
settings.load_profile(os.environ.get("CLFEVAL_HYPOTHESIS", "quick"))


@pytest.fixture(params=["eager", "in-memory", "streaming"])
def call(request):
    """Call a method of the namespace eagerly, or lazily on one engine."""

    def run(frame, method, *args, **kwargs):
        if request.param == "eager":
            return getattr(frame.clf, method)(*args, **kwargs)
        result = getattr(frame.lazy().clf, method)(*args, **kwargs)
        assert isinstance(result, pl.LazyFrame)
        collected = result.collect(engine=request.param)
        assert collected.schema == result.collect_schema()
        return collected

    return run
