"""The outcome of a release gate, for people, logs and trackers."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from .._core.warning import count_noun
from .rule_rows import EXCESS, FAIL, GROUPING, NOT_TESTED

_MAX_LINES = {FAIL: 10, NOT_TESTED: 5}  # of each status, in the message


class CheckFailed(AssertionError):
    """The error that `Check.raise_for_failures` raises when a model has failed `check`.

    Its message lists the rules that failed, and those that could not be tested.

    Examples
    --------
    >>> issubclass(rm.CheckFailed, AssertionError)  # so test runners show it as a failure
    True
    """


class Check:
    """The result of `check`. It is truthy if the check passed, and prints as a log message.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 3], "pred": [1, 2, 9]})
    >>> print(df.reg.check("y", "pred", limits={"mae": 1}))
    Check failed: 1 of 2 rules.
      fail  mae limit, on all rows: mae is 2, above the limit of 1
    """

    def __init__(self, rules: pl.DataFrame, keys: Mapping[str, str], notes: Sequence[str]) -> None:
        """Take the table with `EXCESS` and `GROUPING`, the user's name for each key, and notes."""
        self._rules = rules
        self._table = rules.drop(EXCESS, GROUPING)
        self._keys = keys
        self._notes = notes

    @property
    def table(self) -> pl.DataFrame:
        """The results as a frame, with a row for each rule, segment and model.

        - The keys and `model`, as in `evaluate`.
        - `level`: how many keys the row is grouped by, which is 0 for the overall result.
        - `rule`: the rule's name, such as "data", "baseline" or "mae limit".
        - `value`, `threshold`: the measured value, and the worst value that is acceptable. For the
          "data" rule, the value is the fraction of missing predictions.
        - `status`: "pass", "fail" or "not tested".
        - `reason`: the explanation, in words.
        - `n`: the number of rows that the rule scored. For the "data" rule, those with an actual.
        """
        return self._table

    @property
    def passed(self) -> bool:
        """True if no rule has the status "fail".

        A segment that is "not tested" does not fail the check. A limit or a baseline comparison
        that cannot be judged on the data overall does fail it.
        """
        return not (self._table["status"] == FAIL).any()

    def to_dict(self) -> dict[str, Any]:
        """Return the result as a dict that can be written as strict JSON.

        Its keys are `passed`, `message` (the printed text) and `rules` (a dict for each row of
        `table`). NaN becomes None.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [1, 2], "pred": [1, 3]})
        >>> outcome = df.reg.check("y", "pred", limits={"mae": 1}).to_dict()
        >>> outcome["passed"], outcome["rules"][0]["rule"]
        (True, 'data')
        """
        return {
            "passed": self.passed,
            "message": str(self),
            "rules": json.loads(self._table.select(map(_without_bytes, self._table)).write_json()),
        }

    def raise_for_failures(self) -> None:
        """Raise `CheckFailed` unless the check passed.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [1, 2], "pred": [1, None]})
        >>> df.reg.check("y", "pred", limits={"mae": 1}).raise_for_failures()
        Traceback (most recent call last):
        polars_regmetrics._gate.outcome.CheckFailed: Check failed: 1 of 2 rules.
          fail  data, on all rows: no prediction for 1 of 2 rows with an actual (50%; ...)
        """
        if not self.passed:
            raise CheckFailed(str(self))

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        """Return the message: a count of the rules, then those that failed or were not tested.

        The rules on all rows come first, and then the segments that are furthest beyond.
        """
        table = self._rules.sort("level", -pl.col(EXCESS), nulls_last=True, maintain_order=True)
        rules = {status: table.filter(status=status) for status in _MAX_LINES}
        failed = rules[FAIL].height
        untested = rules[NOT_TESTED].height
        outcome = f"failed: {failed:,}" if failed else f"passed: {table.height - untested:,}"
        headline = f"Check {outcome} of {count_noun(table.height, 'rule')}"
        headline += f"; {untested:,} not tested." if untested else "."
        lines = [" ".join([headline, *self._notes])]
        for status, rows in rules.items():
            listed = rows.head(_MAX_LINES[status])
            lines += [f"  {status}  {self._line(row)}" for row in listed.iter_rows(named=True)]
            if rows.height > listed.height:
                lines.append(f"  {status}  and {rows.height - listed.height:,} more: see `.table`")
        return "\n".join(lines)

    def _line(self, row: dict[str, Any]) -> str:
        """Return the message's line for one row of the table: its rule, segment and reason."""
        names = (self._keys[key] for key in row[GROUPING])
        keys = ", ".join(f"{name}={_format_key(row[name])}" for name in names)
        names_models = "model" in row and "model" not in self._keys.values()
        whose = f" of {row['model']!r}" if names_models else ""
        where = f"in {keys}" if row["level"] else "on all rows"
        return f"{row['rule']}{whose}, {where}: {row['reason']}"


def _without_bytes(column: pl.Series) -> pl.Series:
    """Return the column with any Binary values as hexadecimal text, since JSON has no bytes."""
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if isinstance(column.dtype, pl.Struct):
        return pl.DataFrame([*map(_without_bytes, column.struct.unnest())]).to_struct(column.name)
    return column


def _format_key(key: Any) -> str:
    """Format a key's value for a message. Text is quoted and escaped, so it stays on one line."""
    return repr(key) if isinstance(key, str) else str(key)
