from work import work


def test_small(benchmark):
    benchmark(work, 1)


def test_medium(benchmark):
    benchmark(work, 20)


def test_large(benchmark):
    benchmark(work, 100)
