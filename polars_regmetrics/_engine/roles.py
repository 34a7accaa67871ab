"""The further columns of a request, by the part that they play."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Roles:
    """Private column names. Each role is named after the argument that fills it."""

    cluster: tuple[str, ...] = ()
    per: tuple[str, ...] = ()
    per_weights: str | None = None
    folds: tuple[str, ...] = ()  # the columns of `per`, if those are folds
    test_share: float | None = None  # that each fold holds out, if they are not those of k-fold
    row: tuple[str, ...] = ()  # which identify a case of a log
    quantile: str | None = None
    sample: str | None = None
    index: str | None = None
    order_by: str | None = None
    lag: str | None = None
    horizon: str | None = None
    feature: str | None = None
    features: tuple[str, ...] = ()

    def pooled(self) -> "Roles":
        """The roles for scoring all rows together. Units of `per` then count as clusters."""
        return replace(self, cluster=self.cluster or self.per, per=(), per_weights=None, folds=())


def required_column(column: str | None) -> str:
    """The column of a role that the table's signature demands."""
    if column is None:
        raise TypeError("a column such as `index` or `order_by` must be given, got None")
    return column
