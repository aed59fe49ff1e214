"""Records, verdicts and other plain values."""
