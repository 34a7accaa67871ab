"""The frame of `worst_segments`, whose labels are longer than Polars shows."""

import html

import polars as pl

_MAX_SHOWN_ROWS = 50


class WithWholeLabels(pl.DataFrame):
    """A DataFrame that a notebook shows with its text in full, apart from the column `filter`."""

    def _repr_html_(self, **options: bool) -> str:
        shown = self.head(_MAX_SHOWN_ROWS).with_columns(
            pl.selectors.float().round_sig_figs(6), pl.col("^filter$").str.head(20) + "…"
        )
        header = "".join(f"<th>{html.escape(name)}</th>" for name in shown.columns)
        rows = (
            "".join(f"<td>{html.escape('null' if v is None else str(v))}</td>" for v in row)
            for row in shown.iter_rows()
        )
        part = f", the first {shown.height} rows" if shown.height < self.height else ""
        return (
            f'<small>shape: {self.shape}{part}</small><table class="dataframe">'
            f"<thead><tr>{header}</tr></thead><tbody>"
            + "".join(f"<tr>{row}</tr>" for row in rows)
            + "</tbody></table>"
        )
