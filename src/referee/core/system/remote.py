"""Git remotes: Referee's own clones of URLs, and fetches that move none of the user's refs."""

import hashlib
import os
import re
import secrets
import shlex
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import filelock

from referee.configs.errors import SetupError
from referee.core.model.text import tail
from referee.core.system import processes
from referee.core.system.environment import user_environment
from referee.core.system.git import GIT, Repository, git
from referee.core.system.home import home, remove
from referee.core.system.processes import describe_exit

TIMEOUT = 1800.0
FETCH = ("fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")
PUSH = ("push", "--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_USER = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]{0,20})://(?P<user>[^/\s]*|[^/\s:]+:(?!\d+/)\S*)@")


def without_credentials(text: str) -> str:
    """Over HTTP the user name may itself be a token. Over SSH it is part of the address."""

    def bare(match: re.Match[str]) -> str:
        user = f"{match['user'].partition(':')[0]}@" if "ssh" in match["scheme"].lower() else ""
        return f"{match['scheme']}://{user}"

    return _USER.sub(bare, text)


def is_url(repo: str) -> bool:
    """Git's host:path counts."""
    return bool(re.match(r"[^/]+:", repo))


def is_remote(repo: str) -> bool:
    """A URL, or a bare repository's folder."""
    bare = os.path.isdir(f"{repo}/objects") and os.path.isfile(f"{repo}/HEAD") and Path(repo).name != ".git"
    return is_url(repo) or bare


def clones_folder() -> Path:
    return home() / "clones"


def folder_of(repo: str) -> Path:
    """Where the repository is on this machine, or would be."""
    if not is_remote(repo):
        return Path(repo).expanduser().resolve()
    address = without_credentials(repo) if is_url(repo) else os.path.realpath(repo)
    address = address.removeprefix("file://").rstrip("/").removesuffix(".git")
    name = re.sub(r"[^\w-]", "-", re.split("[/:]", address)[-1])[:40]
    return clones_folder() / f"{name}-{hashlib.sha256(os.fsencode(address)).hexdigest()[:12]}"


def is_clone(repository: Repository) -> bool:
    return repository.root.parent == clones_folder()


def clone_lock(folder: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(folder.with_name(f"{folder.name}.lock"), is_singleton=True)


def lock_if_remote(repo: str | None) -> AbstractContextManager[object]:
    """A clone has one working tree, so series take turns to read their config and patches from it."""
    return clone_lock(folder_of(repo)) if repo and is_remote(repo) else nullcontext()


def run_network_command(repository: Repository, *args: str, timeout: float = TIMEOUT) -> str:
    """A git command that uses the network. It has no terminal to ask on, and does not outlive Referee."""
    command = shlex.join([*GIT, *args])
    env = user_environment() | {"GIT_TERMINAL_PROMPT": "0"}
    (outcome,) = processes.run(processes.Job(command, repository.root, env, timeout, owner="git"))
    if not outcome.ok:
        said = [line for line in tail(outcome.stderr).splitlines() if line.strip() and not line.startswith("hint:")]
        raise SetupError(
            without_credentials(f"git {args[0]} {describe_exit(outcome)}: {' '.join(said) or 'it said nothing'}")
        )
    return os.fsdecode(outcome.stdout)


def open_repository(repo: str) -> Repository:
    """A folder as it is. Of a remote, Referee's own clone, made or brought up to date."""
    folder = folder_of(repo)
    if not is_remote(repo):
        return Repository.open(folder)
    repo = repo if is_url(repo) else os.path.realpath(repo)
    if repo.startswith("-"):
        raise SetupError(f"repo: {without_credentials(repo)!r} is neither a folder nor a git URL.")
    clones_folder().mkdir(mode=0o700, parents=True, exist_ok=True)  # a clone's config holds the URL as it was given
    with clone_lock(folder):
        new = not (folder / ".git/HEAD").exists()
        try:
            if new:
                _create_clone(folder, repo)
            repository = Repository.open(folder)
            for stale in ("index.lock", "config.lock", "HEAD.lock"):  # of a git that was killed
                (repository.git_dir / stale).unlink(missing_ok=True)
            if repo != without_credentials(repo) or not _setting(repository, "remote.origin.url"):
                repository.run("config", "remote.origin.url", repo)
            repository.run("config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")
            run_network_command(
                repository, "fetch", "--quiet", "--prune", "--tags", "--force", "--no-recurse-submodules", "origin"
            )
        except BaseException as error:
            if new:
                remove(folder)
            if isinstance(error, SetupError):
                raise SetupError(without_credentials(f"Cannot fetch {repo}. {error}")) from None
            raise
    return repository


def _create_clone(folder: Path, repo: str) -> None:
    """Makes an empty repository with the remote's kind of object ids, since git cannot fetch across kinds."""
    git(clones_folder(), "init", "--quiet", "--template=", str(folder))
    probe = Repository.open(folder)
    probe.run("config", "remote.origin.url", repo)  # On a command line, other users could read its credentials.
    first_id = run_network_command(probe, "ls-remote", "origin").partition("\t")[0]
    if len(first_id) == 64:
        remove(folder)
        git(clones_folder(), "init", "--quiet", "--template=", "--object-format=sha256", str(folder))


def check_out(clone: Repository, commit: str) -> None:
    assert is_clone(clone)
    with clone_lock(clone.root):
        git(clone.root, "checkout", "--quiet", "--force", "--detach", commit)
        if (clone.root / ".gitmodules").exists():
            run_network_command(clone, "submodule", "--quiet", "update", "--init", "--recursive", "--force")


def _setting(repository: Repository, key: str) -> str:
    return repository.text("config", "--get", key, check=False)


def _branch(repository: Repository, ref: str) -> str | None:
    full = repository.text("rev-parse", "--verify", "-q", "--symbolic-full-name", "--end-of-options", ref, check=False)
    return full.removeprefix("refs/heads/") if full.startswith("refs/heads/") else None


def remote_of(repository: Repository, ref: str = "HEAD") -> str | None:
    """The remote that the ref names or tracks; else origin; else the only one."""
    names = repository.text("remote").splitlines()
    tracked = _setting(repository, f"branch.{_branch(repository, ref)}.remote")
    named = (name for name in names if ref.removeprefix("refs/remotes/").startswith(f"{name}/"))
    return next((name for name in (*named, tracked, "origin", *names * (len(names) == 1)) if name in names), None)


def require_remote(repository: Repository, ref: str, key: str) -> str:
    if name := remote_of(repository, ref):
        return name
    raise SetupError(f"{key} needs a remote, and {repository.root} has no origin. Add one with `git remote add`.")


def fetch_commit(repository: Repository, ref: str) -> str:
    """The ref's commit as its remote has it now."""
    name, here = require_remote(repository, ref, "fetch: true"), repository.find(ref)
    if here and (here.startswith(ref.lower()) or re.search(r"[~^]|@\{", ref)):
        return here  # a commit, or a way to one, is no name that the remote knows
    if branch := _branch(repository, ref):
        theirs = _setting(repository, f"branch.{branch}.merge") or f"refs/heads/{branch}"
    else:
        theirs = ref.removeprefix("refs/remotes/").removeprefix(f"{name}/")
    if re.search(r"[:*\s]|^[-+]", theirs):
        raise SetupError(f"{ref!r} is not a commit, branch or tag.")
    landing = f"refs/referee/fetching-{secrets.token_hex(4)}"
    try:
        run_network_command(repository, *FETCH, "--", name, f"{theirs}:{landing}")
        return repository.resolve(landing)
    except SetupError as error:
        raise SetupError(f"Cannot fetch {ref} from {name}. {error}") from None
    finally:
        repository.run("update-ref", "-d", landing, check=False)
