"""From a call to a request: arguments, logs, cases, and quantile and sample rows."""
