import pytest
from work import scaled, steady


@pytest.mark.parametrize("units", [1, 2, 3, 4, 18, 20, 22, 90, 100])
def test_steady(benchmark, units):
    benchmark(steady, units)


def test_scaled(benchmark):
    benchmark(scaled, 20)
