"""A series while it runs: its start, budget, trials and end."""
