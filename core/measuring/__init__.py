"""Running commits and reading their values."""
