"""The exceptions that reach users."""


class SetupError(Exception):
    """Bad input or a broken set-up. The message names the cause and the fix; commands exit 2 with it."""


class HostFault(SetupError):
    """Trouble on this machine that may pass. It is never a candidate's verdict, and is worth a retry."""
