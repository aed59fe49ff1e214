"""A scope that is only a private part of a package."""


def test_calls_are_recorded_where_they_enter_the_package(repo):
    repo.commit(
        {
            "shop/__init__.py": "from shop._sums.tax import rate\n\ndef total(price):\n    return price * rate()\n",
            "shop/_sums/__init__.py": "",
            "shop/_sums/tax.py": "def rate():\n    return 2\n",
            "job.py": "import shop\nshop.total(5)\n",
            "cost": "METRIC cost=2",
        }
    )
    metric = {"command": "cat cost", "better": "lower"}
    repo.configure(metric=metric, scope=["shop/_sums/", "cost"], same_behaviour={"record": "python job.py"})
    repo.write({"shop/_sums/tax.py": "def rate():\n    return 3\n", "cost": "METRIC cost=1"})
    verdict = repo.referee("compare", "HEAD", "--json").json
    assert (verdict["reason"], verdict["detail"].startswith("shop.total(")) == ("output_changed", True)
