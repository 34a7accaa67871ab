"""What a report is about: its request, the overall scores and the leading model."""

from dataclasses import replace

import polars as pl

from .._core.direction import Direction
from .._core.warning import counted
from .._diagnosis.reliability import claims_of
from .._engine.confidence import Confidence
from .._engine.layout import MODEL
from .._engine.pairing import widened
from .._engine.plan import ACTUAL
from .._engine.request import Request
from .._plot.formatting import label, printable, quoted
from .._tables.evaluate import interval_table
from .._tables.rank import PLACE, leaderboard


class Study:
    """Most sections are about one model: the `leader`, if any model could be scored."""

    def __init__(self, request: Request, confidence: Confidence) -> None:
        self.request = request = replace(widened(request, "report"), is_quiet=True)
        self.confidence, self.level = confidence, f"{100 * confidence.level:g}%"
        self.models, self.target = request.models(), printable(request.sources[ACTUAL].label)
        ranking = [score for score in request.scores if score.metric.direction != Direction.NEITHER]
        if not ranking:
            raise ValueError("a report needs a metric by which to rank the models, such as 'mae'")
        self.score, self.metric = ranking[0], ranking[0].metric
        self.name = printable(label(self.metric.name))
        self.whole = request.with_keys()
        table = interval_table(self.whole, [], confidence).sort(MODEL)
        self.overall = {row[MODEL]: row for row in table.iter_rows(named=True)}
        self.scored: list[str] = table.filter(pl.col(self.metric.name).is_finite())[MODEL].to_list()
        self.board = self._board(table)
        self.leader: str | None = next(iter(self.board[MODEL]), None)

    def _board(self, overall: pl.DataFrame) -> pl.DataFrame:
        """The scored models in order: on the rows that they share, if those give a score."""
        if len(self.scored) > 1:
            board = leaderboard(
                self.whole.with_score(self.score).only(*self.scored), self.confidence
            )
            if board["value"].is_finite().fill_null(False).all():
                return board.sort(PLACE)
        value = pl.col(self.metric.name)
        return (
            overall.filter(value.is_finite())
            .sort(self.metric.direction.badness(value), MODEL)
            .select(MODEL)
        )

    @property
    def is_ranked(self) -> bool:
        return "in_best_set" in self.board.columns

    @property
    def is_point_forecast(self) -> bool:
        """Whether the predictions are meant to be right on average, unlike those of a quantile."""
        is_quantile = any(claim.is_of_prediction for claim in claims_of(self.score))
        return self.metric.predicts_a_number and not is_quantile

    @property
    def who(self) -> str:
        return quoted(str(self.leader))

    def of_leader(self, request: Request) -> Request:
        return request.with_score(self.score).only(str(self.leader))

    @property
    def rows_of_leader(self) -> Request:
        """For sections that pool the rows. Units of `per` are then clusters."""
        model = self.of_leader(self.whole)
        carried = {
            role: columns for role, columns in model.carried.items() if not role.startswith("per")
        }
        clusters = model.carried.get("cluster") or model.carried.get("per", ())
        return replace(model, carried=carried | {"cluster": clusters})

    @property
    def scope(self) -> str:
        request, row = self.request, self.overall[self.models[0]]

        def named(role: str) -> str:
            return " and ".join(
                printable(request.sources[c].label) for c in request.carried.get(role, ())
            )

        parts = {
            "weighted by {}": printable(request.sources[request.weights].label)
            if request.weights
            else "",
            "scored for each {} and then averaged": named("per"),
            "with the rows of each {} counted as one piece of evidence": named("cluster"),
        }
        size = (
            f"{counted(len(self.models), 'model')} on {counted(row['n'] + row['n_missing'], 'row')}"
        )
        return ", ".join([size, *(words.format(name) for words, name in parts.items() if name)])
