"""The one exception that reaches users."""


class SetupError(Exception):
    """Bad input or a broken set-up. The message names the cause and the fix; commands exit 2 with it."""
