"""Standard output and error that survive a closed terminal, a closed pipe or a full disk."""

import errno
import io
import os
import sys
from typing import Any, TextIO

_READER_IS_GONE = (errno.EPIPE, errno.EIO, errno.EBADF)


class IgnoreWriteErrors(io.FileIO):
    """Drops what cannot be written. Lost output is no reason to lose a series, or to change a verdict's exit status."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in _READER_IS_GONE:
                self.failure = error
            return len(data)


def ignore_write_errors() -> None:
    """Replace `sys.stdout` and `sys.stderr` with streams whose writes never raise."""
    sys.stdout = _reopen(sys.stdout, 1)
    sys.stderr = _reopen(sys.stderr, 2)


def stdout_failure() -> OSError | None:
    """Return the error that left standard output incomplete, if someone may still want to read it."""
    sys.stdout.flush()
    raw = getattr(sys.stdout.buffer, "raw", None)
    return raw.failure if isinstance(raw, IgnoreWriteErrors) else None


def _reopen(stream: TextIO | None, descriptor: int) -> TextIO:
    if stream is None:  # It was closed before Referee started.
        return open(os.devnull, "w")
    buffer = io.BufferedWriter(IgnoreWriteErrors(descriptor, "w", closefd=False))
    return io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=True)
