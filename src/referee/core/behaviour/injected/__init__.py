"""Code that is injected into the project's own interpreter. It uses only the standard library of Python 3.8.

`injection.install` copies this package there under another name, with `kernel_confinement`. So its modules import
nothing else of Referee's.
"""
