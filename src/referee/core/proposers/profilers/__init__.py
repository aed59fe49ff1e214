"""Automatic profiles. Each language has a module, which runs the benchmark under a profiler and reads its stacks."""

from referee.core.model.profile import Profile
from referee.core.proposers.profilers import go, native, node, python
from referee.core.proposers.profilers.session import Session

LEAST_SHARE = 0.05
"""A second language is shown only if its editable code takes this share of the time."""
_LANGUAGES = (python, node, go, native)


def can_profile(editable_paths: list[str]) -> bool:
    return any(path.endswith(language.SUFFIXES) for language in _LANGUAGES for path in editable_paths)


def take(session: Session) -> list[Profile]:
    """Profiles each language that has editable files. The one that takes the most time comes first."""
    profiles = []
    for language in _LANGUAGES:
        if session.sources(language.SUFFIXES) and (profile := language.profile(session)):
            profiles.append(profile)
    profiles.sort(key=lambda profile: -profile.editable_share)
    return profiles[:1] + [profile for profile in profiles[1:2] if profile.editable_share >= LEAST_SHARE]
