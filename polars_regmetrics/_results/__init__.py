"""The shape of what users get: the layout of a table, and its warnings."""
