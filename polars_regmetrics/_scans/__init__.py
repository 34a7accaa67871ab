"""From a request to partial results: first and second scans, units and time windows."""
