"""The user's working tree as a git tree, made without touching their index."""

from pathlib import Path

from referee.configs.schema import Config
from referee.core.model.patterns import matches
from referee.core.system.git import Repository, join_nul, split_nul
from referee.core.system.home import home
from referee.core.workspace.scratch_copy import TOOL_ARTIFACTS


def tree(repository: Repository, config: Config, base: str, config_file: Path | None) -> str:
    """Returns the id of a tree that holds the working tree, without ignored files, tools' litter or Referee's input."""
    head = repository.find("HEAD") or base
    diff = repository.run("diff-index", "-z", "--name-only", "--no-renames", "--ignore-submodules=dirty", head)
    paths = split_nul(diff) + _new_files(repository, config, config_file)
    with repository.index(head, repository.root) as env:
        repository.run(
            "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=join_nul(paths), env=env
        )
        return repository.text("write-tree", env=env)


def _new_files(repository: Repository, config: Config, config_file: Path | None) -> list[str]:
    inputs = [Path(path) for path in (config_file, config.proposer.patches, config.notes, home()) if path]
    inputs += [repository.root / path for path in config.carry]
    litter = [*TOOL_ARTIFACTS, config.metric.file] if config.metric.file else TOOL_ARTIFACTS
    new = []
    for path in split_nul(repository.run("ls-files", "-z", "--others", "--exclude-standard")):
        is_nested_repository = path.endswith("/")
        is_input = any((repository.root / path).is_relative_to(folder) for folder in inputs)
        if not (is_nested_repository or is_input or matches(litter, path)):
            new.append(path)
    return new
