"""Race `drift` and `estimate` as speed.py does. Usage: monitoring.py drift|estimate

`estimate` needs the `nannyml` extra, whose package also holds the census rows.
"""

import os
import sys
from datetime import date

import numpy as np
import polars as pl
import speed
from contests import OURS, ROWS, Contest, contest
from scipy.stats import ks_2samp

WEEKS, COLUMNS = 52, [f"x{i}" for i in range(10)]


@contest("`drift` of 10 columns over 52 weeks")
def _():
    rng = np.random.default_rng(0)
    week = np.arange(ROWS) * WEEKS // ROWS
    df = pl.DataFrame({name: rng.normal(week * i / 500) for i, name in enumerate(COLUMNS)})
    df = df.with_columns(week=pl.lit(date(2024, 1, 1)) + pl.duration(weeks=pl.Series(week)))
    starts = week.searchsorted(np.arange(1, WEEKS))

    def of_column(name):
        """The loop is handed its weeks as slices, and bins and sorts the baseline once."""
        first, *later = np.split(df[name].to_numpy(), starts)
        first = np.sort(first)
        edges = [-np.inf, *np.quantile(first, np.arange(1, 10) / 10), np.inf]
        expected = np.histogram(first, edges)[0] / len(first)
        for values in later:
            shares = np.histogram(values, edges)[0] / len(values)
            psi = ((shares - expected) * np.log(shares / expected)).sum()
            yield psi, ks_2samp(first, values, method="asymp").statistic

    entrants = {
        OURS: lambda: df.clf.drift(COLUMNS, across="week").select("psi", "distance"),
        "NumPy and SciPy": lambda: np.stack([list(of_column(name)) for name in COLUMNS], axis=1),
    }
    return Contest(entrants)


@contest("`estimate` of accuracy, F1 and AUC in 13 batches of 5,000 census rows")
def _():
    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
    import nannyml

    score, truth, names = "predicted_probability", "employed", ["accuracy", "f1", "roc_auc"]
    reference, later, _ = nannyml.load_us_census_ma_employment_data()
    reference = reference[[score, "prediction", truth]]
    later = later.loc[later["year"] == 2018, [score, "prediction"]].head(65_000)
    known, new = pl.from_pandas(reference), pl.from_pandas(later)

    def by_us():
        batch = (pl.int_range(pl.len()) // 5000).alias("batch")
        on = {"threshold": 0.5, "metrics": names, "reference": known, "truth": truth}
        return new.clf.estimate(score, by=batch, **on)["value"]

    def by_nannyml():
        columns = {"y_pred_proba": score, "y_pred": "prediction", "y_true": truth}
        cbpe = nannyml.CBPE(names, problem_type="classification_binary", chunk_size=5000, **columns)
        found = cbpe.fit(reference).estimate(later).filter(period="analysis").to_df()
        return found[[(name, "value") for name in names]].to_numpy()

    return Contest({OURS: by_us, "NannyML's CBPE": by_nannyml}, 1e-3)


if __name__ == "__main__":
    speed.main([f"^`{method}`" for method in sys.argv[1:] or ["drift"]])
