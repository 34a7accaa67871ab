"""Score a model of 2,930 house sales in Ames, Iowa (De Cock 2011), overall and by neighbourhood."""

from pathlib import Path

import polars as pl

import polars_regmetrics  # noqa: F401 - registers `.reg`

houses = pl.scan_csv(Path(__file__).with_name("ames.csv"))
price = pl.col("price").reg
model = "boosting"
scores = [
    pl.len().alias("n"),
    price.mae(model).round(),
    price.mse(model).round(),
    price.rmse(model).round(),
    price.msle(model).round(4),
    price.rmsle(model).round(3),
    price.r2(model).round(3),
]

# Not every console or pipe can take the characters that draw boxes.
with pl.Config(
    ascii_tables=True, tbl_rows=-1, tbl_width_chars=110, tbl_hide_column_data_types=True
):
    print("All sales", houses.select(scores).collect())
    print("By neighbourhood", houses.group_by("neighborhood").agg(scores).sort("mae").collect())
