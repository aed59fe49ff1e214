"""Reversible transforms of bytes, each with its inverse."""

import itertools


def delta(data):
    return bytes((byte - before) % 256 for before, byte in zip(b"\0" + data, data, strict=False))


def undo_delta(data):
    return bytes(total % 256 for total in itertools.accumulate(data))


def burrows_wheeler(data):
    """Sorts the rotations, which brings together the bytes that precede the same text."""
    twice = data + data
    starts = sorted(range(len(data)), key=lambda start: twice[start : start + len(data)])
    original = starts.index(0) if data else 0
    return original.to_bytes(4, "big") + bytes(data[start - 1] for start in starts)


def undo_burrows_wheeler(data):
    row, last_column = int.from_bytes(data[:4], "big"), data[4:]
    next_row = sorted(range(len(last_column)), key=last_column.__getitem__)
    restored = bytearray()
    for _ in last_column:
        row = next_row[row]
        restored.append(last_column[row])
    return bytes(restored)


def move_to_front(data):
    """Replaces each byte by the number of different bytes since it last came."""
    recent, ranks = list(range(256)), bytearray()
    for byte in data:
        ranks.append(recent.index(byte))
        recent.insert(0, recent.pop(ranks[-1]))
    return bytes(ranks)


def undo_move_to_front(ranks):
    recent, data = list(range(256)), bytearray()
    for rank in ranks:
        recent.insert(0, recent.pop(rank))
        data.append(recent[0])
    return bytes(data)


def run_lengths(data):
    """Writes each run of a byte as the byte and its count."""
    pairs = bytearray()
    for byte, run in itertools.groupby(data):
        length = len(list(run))
        for start in range(0, length, 255):
            pairs += bytes([byte, min(length - start, 255)])
    return bytes(pairs)


def undo_run_lengths(pairs):
    return b"".join(bytes([byte]) * count for byte, count in zip(pairs[::2], pairs[1::2], strict=True))
