"""Runs commits that have a planted fault. Nobody meant that code to run, so every command of theirs is confined."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from referee.core.behaviour.injected.public_names import source_of
from referee.core.judging.local_executor import LocalExecutor
from referee.core.methods.pairing.executor import Side
from referee.core.workspace.checkout import Checkout
from referee.core.workspace.shell import Place


class PlantedFaultExecutor(LocalExecutor):
    """A set-up may need the network, so the baseline's runs first, and the fault is planted in what that built."""

    def set_up(self, side: Side) -> None:
        checkout, baseline = self.checkouts[side.slot], self.evaluator.baseline
        if side.commit == baseline or checkout.tree == side.tree:
            super().set_up(side)
            return
        paths = [change.path for change in self.repository.changes(baseline, side.commit)]
        super().set_up(Side(baseline, self.repository.tree(baseline), side.slot))
        if all(path.endswith(".py") for path in paths):
            _plant_without_building(checkout, side, paths)
        else:
            super().set_up(side)

    def setup_place(self, side: Side, place: Place) -> Place:
        return place if side.commit == self.evaluator.baseline else place.confined("metadata")

    @contextmanager
    def place(self, side: Side, seed: int) -> Iterator[Place]:
        with super().place(side, seed) as place:
            yield place.confined("network") if self.config.service else place.confined()


def _plant_without_building(checkout: Checkout, side: Side, paths: list[str]) -> None:
    source = checkout.source
    checkout.source = replace(source, needs_fresh_folder=False)
    checkout.load(side.commit)
    checkout.source = source
    for installed in checkout.path.glob("*/lib/*/site-packages/**/*.py"):
        if path := source_of(str(installed), str(checkout.path.resolve()), paths):
            installed.unlink()  # it may be a hard link into a package manager's cache
            shutil.copy(checkout.path / path, installed)
    checkout.mark_clean(side.tree)
