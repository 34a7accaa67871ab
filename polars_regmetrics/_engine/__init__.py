"""The engine: it resolves a call's arguments, scans the rows, and lays out the result table."""
