"""A series while it runs: its budget, its trials and its verification."""
