"""How a class's weights compare with the others' at the same score, worked row by row."""

import numpy as np
import polars as pl
from hypothesis import given
from support import close, small_frames

from polars_clfeval._arrays.sample import read_sample
from polars_clfeval._read.arguments import Shared, read
from polars_clfeval._stats.intervals.unseen import weight_ratio


def by_definition(rows):
    negatives, gaps, counts = rows.filter(y=0), [], []
    for score, weight, count in rows.filter(y=1)["p", "w", "c"].rows():
        above, below = (
            negatives.filter(pl.col("p") >= score),
            negatives.filter(pl.col("p") <= score),
        )
        if len(above) and len(below):
            nearest = negatives.filter(pl.col("p").is_in([above["p"].min(), below["p"].max()]))["w"]
            gaps.append(np.log(weight / np.clip(weight, nearest.min(), nearest.max())))
            counts.append(count)
    return np.exp(np.average(gaps, weights=counts)) if gaps else None


@given(small_frames(least=16))
def test_it_is_the_mean_gap_to_the_nearest_negatives(df):
    df = df.with_columns(g=pl.col("g").is_null())
    rows = read(df, Shared(by="g", weight="w", count="c", labels=[0, 1]), "y", score="p")
    with np.errstate(all="ignore"):
        found = weight_ratio(read_sample(rows.selected(), rows).models[0].obs, 1)
    expected = [by_definition(segment) for segment in df.sort("g").partition_by("g")]
    assert pl.Series(found, nan_to_null=True).to_list() == close(expected)
