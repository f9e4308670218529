"""The chart of a result."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from polars_clfeval._api.base import Namespace
from polars_clfeval._read.columns import Frame, FrameT

if TYPE_CHECKING:
    from polars_clfeval._charts import Chart


class PlotMethod(Namespace[FrameT]):
    def plot(
        self,
        kind: str | None = None,
        *,
        color: str | Sequence[str] | None = None,
        facet: str | Sequence[str] | None = None,
        margin: float | Mapping[Any, float] | None = None,
        realised: Frame | None = None,
        title: str | None = None,
        width: int | None = None,
        height: int | None = None,
    ) -> "Chart":
        """A chart of any result, whose kind and series are read from its columns.

        Parameters
        ----------
        kind
            Default: read from the columns. "explorer" gives a slider for the threshold of `roc`,
            `pr_curve` or `sweep`. "det" draws a ROC result as a DET curve, and "lift" a gain curve
            as lift. Without `se` and `ci_method`, a result needs "intervals" to be told from an
            estimate.
        color
            The columns that get a colour each.
        facet
            The columns that get a panel each.
        margin
            The margin to draw on a result of `compare`: a number, or a dict by metric. Default:
            the result's own.
        realised
            A result of `metrics` or `intervals` to draw beside that of `estimate`, with its keys.
        title
            The heading, in place of the chart's own. Its notes stay.
        width
            The width of a panel, in pixels.
        height
            The height of a panel, in pixels. Either grows where the labels of rows or columns
            would overlap.

        Returns
        -------
        Chart
            An Altair chart of the result's own columns, to edit as any other. A lazy result is
            collected for it.

        See Also
        --------
        - `table`: a result as text.
        - `report`: a whole page.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
        >>> df.clf.roc("y", "p").clf.plot().title.text
        'ROC curve'
        """
        from polars_clfeval._charts import plot

        frame = self._frame.lazy().collect()
        return plot(frame, kind, color, facet, margin, realised, title, width, height)
