"""What runs in the project's own interpreter: the standard library only, and Python 3.8 or later.

`interpreter.install` copies this package there under another name, so its modules import nothing else of Referee's.
"""
