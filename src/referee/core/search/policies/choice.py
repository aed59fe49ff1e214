"""A policy's answer to where a proposal starts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ParentChoice:
    """The parent's commit, and the facts that it was chosen by."""

    commit: str
    rank: int = 1
    """Its place among the possible parents, by promise. The best is first."""
    among: int = 1
    tries: int = 0
    """This many earlier proposals started from it."""
    relatives: tuple[str, ...] = ()
    """These commits are promising too, and lie on other branches of the tree."""
