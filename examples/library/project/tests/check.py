"""Runs the examples in the library's own docstrings: python3 -m tests.check"""

import doctest
import sys

import inflection

failed, attempted = doctest.testmod(inflection)
sys.exit(failed > 0 or attempted == 0)
