"""The bytes of a stored summary. The format is laid out in docs/summary-format.md."""

import hashlib
import io
import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import polars as pl

from .._core.metric import Metric
from .._engine.layout import COUNTS, EACH_TARGET, MODEL, Layout
from .._engine.plan import Plan
from .contents import Contents
from .description import restore_metrics

FORMAT = 2  # which adds tallies
_KEY = "polars_regmetrics"
_BLANK = "0" * 64
_HEADER = re.compile(rb'"format": (\d+), "sha256": "([0-9a-f]{64})"')


def stored_names(plan: Plan) -> dict[str, str]:
    """The plan's column behind each stored one. In a file, each metric has columns of its own."""
    names = {name: name for name in COUNTS}
    for metric, state in plan.states.items():
        seen: Counter[str] = Counter()
        for column, reduction in state.reductions.items():
            seen[kind := reduction.kind] += 1
            names[f"{metric}.{kind}{'' if kind == 'weight' else seen[kind]}"] = column
    return names


def to_bytes(contents: Contents) -> bytes:
    names, layout = stored_names(contents.plan), contents.layout
    table = layout.present(contents.partials.with_columns(**names), list(names))
    buffer = io.BytesIO()
    # Earlier releases can read whatever needs no more than format 1.
    version = 2 if any(r.kind == "tally" for r in contents.plan.reductions.values()) else 1
    header = {"format": version, "sha256": _BLANK, "summary": contents.about}
    table.write_parquet(buffer, metadata={_KEY: json.dumps(header)})
    content = buffer.getvalue()
    return _swap_checksum(content, _BLANK, hashlib.sha256(content).hexdigest())


def from_bytes(content: bytes, own: Sequence[Metric[...]], *, holds_all: bool) -> Contents:
    about, table = _checked_header(content), pl.read_parquet(io.BytesIO(content))
    if holds_all and (absent := [m.name for m in own if m.name not in about["metrics"]]):
        raise ValueError(
            f"it holds {list(about['metrics'])}, and cannot give {absent} without the rows"
        )
    names_models = about["models"] is not None
    models = about["models"] if names_models else about["columns"]["predicted"][:1]
    layout = Layout(
        tuple(about["keys"]),
        tuple(models),
        names_models,
        about["columns"]["actual"][0] == EACH_TARGET,
    )
    empty = Contents(pl.DataFrame(), layout, restore_metrics(about["metrics"], own), about)
    partials = table.select(
        *(pl.nth(i).alias(key) for i, key in enumerate(layout.keys)),
        pl.col("model").cast(layout.model_type).alias(MODEL)
        if names_models
        else layout.model(*models),
        **{column: pl.selectors.by_name(name) for name, column in stored_names(empty.plan).items()},
    )
    return empty.holding(partials)


def _checked_header(content: bytes) -> dict[str, Any]:
    # Found without a Parquet parser, which may crash on damage that the checksum will reveal.
    header = _HEADER.search(content)
    if not content.startswith(b"PAR1") or not content.endswith(b"PAR1"):
        raise ValueError("the file is damaged, or is not Parquet")
    if header is None:
        raise ValueError(
            "this Parquet file is not a summary: `Summary.write_parquet` did not write it, or "
            "another program saved it again"
        )
    version, checksum = int(header[1]), header[2].decode()
    if version > FORMAT:
        raise ValueError(
            f"the summary has format {version}, newer than the {FORMAT} that this version reads: "
            "upgrade polars-regmetrics"
        )
    if hashlib.sha256(_swap_checksum(content, checksum, _BLANK)).hexdigest() != checksum:
        raise ValueError("the file is damaged or was edited: its checksum does not match")
    return dict(json.loads(pl.read_parquet_metadata(io.BytesIO(content))[_KEY])["summary"])


def _swap_checksum(content: bytes, old: str, new: str) -> bytes:
    # Parquet notices few flipped bits by itself. The checksum covers the file that it sits in.
    return content.replace(f'"sha256": "{old}"'.encode(), f'"sha256": "{new}"'.encode())
