"""Tables of scores and comparisons: one file each, and none imports another."""
