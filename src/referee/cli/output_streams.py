"""Standard output and error that outlive their terminal, their reader or their disk."""

import errno
import io
import os
import sys
from typing import Any, TextIO


class _Forgiving(io.FileIO):
    """What cannot be written is dropped. It is no reason to lose a series, or to change a verdict's exit status."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO, errno.EBADF):  # with those, nobody is left to read it
                self.failure = error
            return len(data)


def _reopened(stream: TextIO | None, descriptor: int) -> TextIO:
    if stream is None:  # it was closed from the start
        return open(os.devnull, "w")
    buffer = io.BufferedWriter(_Forgiving(descriptor, "w", closefd=False))
    return io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=True)


def forgive() -> None:
    sys.stdout, sys.stderr = _reopened(sys.stdout, 1), _reopened(sys.stderr, 2)


def lost() -> OSError | None:
    """Why output that someone may count on is incomplete."""
    sys.stdout.flush()
    return getattr(getattr(sys.stdout.buffer, "raw", None), "failure", None)
