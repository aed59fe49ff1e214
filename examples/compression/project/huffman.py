"""Canonical Huffman coding. The header holds the length of the data, and that of each byte's code."""

import heapq
from collections import Counter

HEADER = 4 + 256


def encode(data):
    lengths = _code_lengths(data)
    codes = _codes(lengths)
    bits = "1" + "".join(codes[byte] for byte in data)  # the first bit keeps the zeros that follow it
    return len(data).to_bytes(4, "big") + bytes(lengths) + int(bits, 2).to_bytes((len(bits) + 7) // 8, "big")


def decode(packed):
    byte_of = {code: byte for byte, code in _codes(packed[4:HEADER]).items()}
    data, code = bytearray(), ""
    for bit in f"{int.from_bytes(packed[HEADER:], 'big'):b}"[1:]:
        code += bit
        if code in byte_of:
            data.append(byte_of[code])
            code = ""
    return bytes(data[: int.from_bytes(packed[:4], "big")])


def _code_lengths(data):
    lengths = [0] * 256
    trees = [(count, [byte]) for byte, count in Counter(data).items()]
    heapq.heapify(trees)
    if len(trees) == 1:
        lengths[data[0]] = 1
    while len(trees) > 1:
        (count, members), (other_count, others) = heapq.heappop(trees), heapq.heappop(trees)
        for byte in members + others:
            lengths[byte] += 1
        heapq.heappush(trees, (count + other_count, members + others))
    return lengths


def _codes(lengths):
    codes, code, previous = {}, 0, 0
    for length, byte in sorted((length, byte) for byte, length in enumerate(lengths) if length):
        code <<= length - previous
        codes[byte] = f"{code:0{length}b}"
        code, previous = code + 1, length
    return codes
