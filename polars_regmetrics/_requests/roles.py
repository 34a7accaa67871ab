"""The columns that a request reads besides the actual, the predictions, weights and keys."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Roles:
    """The private names of the columns passed as `cluster`, `per`, `index` and the like.

    Each field is named after the argument that fills it, and is empty or None if that was not
    given.
    """

    cluster: tuple[str, ...] = ()
    per: tuple[str, ...] = ()
    per_weights: str | None = None
    folds: tuple[str, ...] = ()  # the columns of `per`, if those are folds
    test_share: float | None = None  # the share that each fold holds out; None for k-fold
    row: tuple[str, ...] = ()  # the columns that identify a case in a log
    quantile: str | None = None
    sample: str | None = None
    index: str | None = None
    order_by: str | None = None
    lag: str | None = None
    horizon: str | None = None
    feature: str | None = None
    features: tuple[str, ...] = ()

    def pooled(self) -> "Roles":
        """Return a copy for scoring all rows together, without `per` or `per_weights`.

        The columns of `per` become the clusters, unless there are clusters already.
        """
        return replace(self, cluster=self.cluster or self.per, per=(), per_weights=None)


def required_column(column: str | None) -> str:
    """Return the column name unchanged, or raise TypeError if it is None."""
    if column is None:
        raise TypeError("a column such as `index` or `order_by` must be given, got None")
    return column
