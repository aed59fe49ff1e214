"""A compressor: reversible transforms, and then Huffman coding."""

import huffman
import stages

PIPELINE = []


def compress(data):
    for name in PIPELINE:
        data = getattr(stages, name)(data)
    return huffman.encode(data)


def decompress(packed):
    data = huffman.decode(packed)
    for name in reversed(PIPELINE):
        data = getattr(stages, f"undo_{name}")(data)
    return data
