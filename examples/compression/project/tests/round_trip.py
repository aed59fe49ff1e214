"""Whatever is compressed must come back unchanged."""

import random

import codec

for data in (b"", b"a", b"a" * 600, b"banana bandana" * 9, random.Random(0).randbytes(1000)):
    assert codec.decompress(codec.compress(data)) == data, data[:20]
