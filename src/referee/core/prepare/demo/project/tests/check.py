"""Exact results, on documents whose popularity all differs."""

import os
import sys

sys.path.insert(0, os.getcwd())
from search import Index

index = Index([(["all", "even" if number % 2 == 0 else "odd"], number) for number in range(100)])
assert index.search("all") == list(range(99, 79, -1))
assert index.search(" Even ") == list(range(98, 58, -2))
assert index.search("none") == []
