"""Charts and the HTML report. They draw tables from `_analysis` and compute nothing."""
