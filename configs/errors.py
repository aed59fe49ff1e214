"""The exceptions that reach users."""


class SetupError(Exception):
    """Bad input or a broken set-up. The message names the cause and the fix; commands exit 2 with it."""


class HostFault(SetupError):
    """A temporary failure of this machine. It is retried, and never held against a candidate."""
