"""An audit of rows of which some have no true label, as where only those hired are followed up."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from polars_clfeval._metrics.count_formulas import SELECTION_RATE
from polars_clfeval._metrics.registry import in_words
from polars_clfeval._report.findings import Finding
from polars_clfeval._report.study import Study
from polars_clfeval._report.words import listed, percent, several, strong

SELECTION = SELECTION_RATE.name
# With labels for the selected alone, or for the others alone, these are 0 or 1 in every group.
NEED_BOTH_DECISIONS = ("recall", "fpr", "fnr", "specificity")
# From this share of the rows, the lack of labels is a finding and not only a fact.
NOTABLE_SHARE = 0.05


@dataclass(frozen=True)
class PartlyLabelled:
    # With the selection rate alone, and with the other metrics.
    everyone: Study
    labelled: Study

    @classmethod
    def from_study(cls, study: Study) -> "PartlyLabelled | None":
        rows = study.rows
        if not (study.n and study.n_dropped and rows.needs_truth):
            return None
        # The selection rate does not read the truth, so any known label can stand in.
        truth = rows.truth.value
        stand_in = truth.filter(rows.is_complete).first()
        filled = pl.when(rows.truth.is_missing).then(stand_in).otherwise(truth)
        data = study.all_data.with_columns(filled.alias(rows.truth.role))
        selection = [metric for metric in study.metrics if metric.name == SELECTION]
        others = [metric for metric in study.metrics if metric.name != SELECTION]
        everyone = replace(study, data=data.filter(rows.is_complete), metrics=selection)
        if not (n_unlabelled := everyone.n - study.n):
            return None
        everyone = replace(everyone, n_dropped=study.n_dropped - n_unlabelled)
        return cls(everyone, replace(study, metrics=others))

    @property
    def share(self) -> float:
        return 1 - self.labelled.n / self.everyone.n

    def fact(self) -> str:
        n = self.everyone.n - self.labelled.n
        which = "every rate but the selection rate" if self.everyone.metrics else "every rate"
        return f"For want of a true label, {which} leaves out {several(n, 'row')} of those."

    def parts(self) -> Iterator[tuple[Study, str]]:
        """Each with the words that its findings must open with."""
        unknown = self._unknown()
        known = [metric for metric in self.labelled.metrics if metric.name not in unknown]
        whose = "Labelled rows" if self.share >= NOTABLE_SHARE else ""
        parts = (self.everyone, ""), (replace(self.labelled, metrics=known), whose)
        return (part for part in parts if part[0].metrics)

    def findings(self) -> list[Finding]:
        unknown = self._unknown()
        if not self.labelled.metrics or (self.share < NOTABLE_SHARE and not unknown):
            return []
        sentences = [
            f"{percent(self.share)} of the rows have no true label, and the labelled ones may be "
            "unlike them."
        ]
        for model, of_labelled, of_all in self._selection_rates:
            by = f" by {strong(model)}" if len(self.labelled.models) > 1 else ""
            sentences.append(
                f"{percent(of_labelled)} of the labelled rows are selected{by}, against "
                f"{percent(of_all)} of all."
            )
        if unknown:
            sentences.append(f"So the {listed([*map(in_words, unknown)])} cannot be known.")
        return [Finding("missing labels", " ".join(sentences), direction=-1, size=self.share)]

    def _unknown(self) -> list[str]:
        rates = self._selection_rates
        if not any(of_labelled in (0, 1) and 0 < of_all < 1 for _, of_labelled, of_all in rates):
            return []
        return [m.name for m in self.labelled.metrics if m.name in NEED_BOTH_DECISIONS]

    @cached_property
    def _selection_rates(self) -> list[tuple[str, float, float]]:
        """Of each model, unweighted: among the labelled rows, and among all."""
        asked = {metric.name for metric in [*self.everyone.metrics, *self.labelled.metrics]}
        if asked.isdisjoint([SELECTION, *NEED_BOTH_DECISIONS]):
            return []
        labelled, everyone = map(_selection_rate, (self.labelled, self.everyone))
        both = labelled.with_columns(of_all=everyone[SELECTION]).filter(average="binary")
        return both.select("model", SELECTION, "of_all").drop_nulls().rows()


def _selection_rate(study: Study) -> pl.DataFrame:
    return study.values(replace(study.counted, weight=None), [SELECTION])
