import time

from work import work

work(1)
for name, units in (("small", 1), ("medium", 20), ("large", 100)):
    start = time.perf_counter()
    work(units)
    print(f"METRIC {name}={(time.perf_counter() - start) * 1000:.4f} ms")
