"""The config schema, its loader and the starter configs."""
