"""A request resolved against a frame, the plan of its reductions, and the shape of a result."""
