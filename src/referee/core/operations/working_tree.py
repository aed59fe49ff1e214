"""The user's working tree as a git tree, made without touching their index."""

from pathlib import Path

from referee.configs.schema import Config
from referee.core.model.patterns import matches
from referee.core.system.git import Repository, join_nul, split_nul
from referee.core.system.home import home
from referee.core.workspace.scratch import TOOL_ARTIFACTS


def tree(repository: Repository, config: Config, base: str, config_file: Path | None) -> str:
    """As it is, less what is ignored, carried, litter or Referee's own input."""
    head = repository.find("HEAD") or base
    own = [Path(path) for path in (config_file, config.proposer.patches, config.notes, home()) if path]
    untracked = split_nul(repository.run("ls-files", "-z", "--others", "--exclude-standard"))
    skipped = (*TOOL_ARTIFACTS, *filter(None, [config.metric.file]))
    added = [
        path
        for path in untracked
        if not (path.endswith("/") or matches(skipped, path))
        and not any(
            (repository.root / path).is_relative_to(each)
            for each in (*own, *(repository.root / c for c in config.carry))
        )
    ]
    differing = split_nul(
        repository.run("diff-index", "-z", "--name-only", "--no-renames", "--ignore-submodules=dirty", head)
    )
    paths = [*differing, *added]
    with repository.index(head, repository.root) as env:
        repository.run(
            "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=join_nul(paths), env=env
        )
        return repository.text("write-tree", env=env)
