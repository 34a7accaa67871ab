"""Convert a summary to and from the bytes of its file. See docs/summary-format.md."""

import hashlib
import io
import json
import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from .._core.metric import Metric
from .._partials.cells import CELL, PAIRING, PAIRING_TYPE
from .._partials.plan import rare_columns
from .._results.layout import EACH_TARGET, MODEL, Layout
from .contents import Contents, stored_names
from .description import restore_metrics
from .migration import migrate_description, migrate_table

FORMAT = 4
_METADATA_KEY = "polars_regmetrics"
_BLANK_CHECKSUM = "0" * 64
_HEADER = re.compile(rb'"format": (\d+), "sha256": "([0-9a-f]{64})"')


def to_bytes(contents: Contents) -> bytes:
    """Return a summary as the bytes of a Parquet file.

    The file's metadata holds the format number, a checksum and the summary's description.
    """
    cells = contents.table.sort(CELL, PAIRING).cast({PAIRING: pl.String})
    # Counts of rare conditions are left out of the file if they are 0 in every row.
    cells = cells.drop(c for c in rare_columns(cells.columns) if cells[c].eq_missing(0).all())
    names = {name: c for name, c in stored_names(contents.plan).items() if c in cells.columns}
    table = contents.layout.present(cells.with_columns(**names), list(names))
    buffer = io.BytesIO()
    header = {"format": FORMAT, "sha256": _BLANK_CHECKSUM, "summary": contents.description}
    table.write_parquet(buffer, metadata={_METADATA_KEY: json.dumps(header)})
    content = buffer.getvalue()
    return _swap_checksum(content, _BLANK_CHECKSUM, hashlib.sha256(content).hexdigest())


def from_bytes(
    content: bytes,
    custom_metrics: Sequence[Metric[...]],
    *,
    require_custom_metrics: bool,
    template: Contents | None = None,
) -> Contents:
    """Return the contents of a summary file, in the current format.

    With `require_custom_metrics`, raise ValueError if the file lacks any of `custom_metrics`.
    `template` is a summary read earlier, whose metrics and plan are reused if it has the same
    description.
    """
    version, description = _read_checked_header(content)
    description = migrate_description(description, version)
    absent = [m.name for m in custom_metrics if m.name not in description["metrics"]]
    if require_custom_metrics and absent:
        raise ValueError(
            f"it holds {list(description['metrics'])}, and cannot give {absent} without the rows"
        )
    if template is None or json.dumps(template.description) != json.dumps(description):
        template = Contents(
            pl.DataFrame(),
            _restore_layout(description),
            restore_metrics(description["metrics"], custom_metrics),
            description,
        )
    stored = template.with_table(_restore_table(pl.read_parquet(io.BytesIO(content)), template))
    return stored.with_table(migrate_table(stored.partials, version).cast({PAIRING: PAIRING_TYPE}))


def _restore_layout(description: dict[str, Any]) -> Layout:
    """Return the layout (key names, models and whether there are targets) of a description."""
    has_model_column = description["models"] is not None
    models = description["models"] if has_model_column else description["columns"]["predicted"][:1]
    has_targets = description["columns"]["actual"][0] == EACH_TARGET
    return Layout(tuple(description["keys"]), tuple(models), has_model_column, has_targets)


def _restore_table(stored: pl.DataFrame, contents: Contents) -> pl.DataFrame:
    """Return a file's table under the internal column names of `contents`, with a model column."""
    layout = contents.layout
    plan = contents.plan
    results = set(stored.columns[len(layout.keys) :])
    columns = {key: stored[:, i] for i, key in enumerate(layout.keys)}
    columns |= {c: stored[name] for name, c in stored_names(plan).items() if name in results}
    if layout.has_model_column:
        return pl.DataFrame(columns | {MODEL: stored["model"].cast(layout.model_type)})
    return pl.DataFrame(columns).with_columns(layout.model_literal(*contents.models))


def _read_checked_header(content: bytes) -> tuple[int, dict[str, Any]]:
    """Return a summary file's format number and description, after verifying its checksum.

    Raise ValueError if the file is damaged, is not a summary, or has a newer format.
    """
    # Use a regex, since a Parquet parser may crash on damage that the checksum would reveal.
    header = _HEADER.search(content)
    if not content.startswith(b"PAR1") or not content.endswith(b"PAR1"):
        raise ValueError("the file is damaged, or is not Parquet")
    if header is None:
        raise ValueError(
            "this Parquet file is not a summary: `Summary.write_parquet` did not write it, or "
            "another program saved it again"
        )
    version = int(header[1])
    checksum = header[2].decode()
    if version > FORMAT:
        raise ValueError(
            f"the summary has format {version}, newer than the {FORMAT} that this version reads: "
            "upgrade polars-regmetrics"
        )
    if hashlib.sha256(_swap_checksum(content, checksum, _BLANK_CHECKSUM)).hexdigest() != checksum:
        raise ValueError("the file is damaged or was edited: its checksum does not match")
    metadata = pl.read_parquet_metadata(io.BytesIO(content))
    return version, json.loads(metadata[_METADATA_KEY])["summary"]


def _swap_checksum(content: bytes, old: str, new: str) -> bytes:
    """Return the file's bytes with the checksum `old` in its header replaced by `new`."""
    # Parquet itself detects few flipped bits, hence the checksum. It is stored inside the file that
    # it covers, so it is computed with zeros in its place.
    return content.replace(f'"sha256": "{old}"'.encode(), f'"sha256": "{new}"'.encode())
