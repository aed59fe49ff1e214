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
_URL_CREDENTIALS = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]{0,20})://(?P<user>[^/\s]*|[^/\s:]+:(?!\d+/)\S*)@")


def without_credentials(text: str) -> str:
    """Remove the credentials from every URL in the text."""

    def stripped(match: re.Match[str]) -> str:
        # Over SSH the user name is part of the address. Over HTTP it may itself be a token.
        user = f"{match['user'].partition(':')[0]}@" if "ssh" in match["scheme"].lower() else ""
        return f"{match['scheme']}://{user}"

    return _URL_CREDENTIALS.sub(stripped, text)


def is_url(repo: str) -> bool:
    """Tell whether `repo` is a URL. Git's short form, host:path, counts as one."""
    return bool(re.match(r"[^/]+:", repo))


def is_remote(repo: str) -> bool:
    """Tell whether `repo` must be cloned, because it is a URL or a bare repository's folder."""
    is_bare = os.path.isdir(f"{repo}/objects") and os.path.isfile(f"{repo}/HEAD") and Path(repo).name != ".git"
    return is_url(repo) or is_bare


def clones_folder() -> Path:
    return home() / "clones"


def folder_of(repo: str) -> Path:
    """Return the folder in which the repository is on this machine, or would be once cloned."""
    if not is_remote(repo):
        return Path(repo).expanduser().resolve()
    address = without_credentials(repo) if is_url(repo) else os.path.realpath(repo)
    address = address.removeprefix("file://").rstrip("/").removesuffix(".git")
    name = re.sub(r"[^\w-]", "-", re.split("[/:]", address)[-1])[:40]
    return clones_folder() / f"{name}-{hashlib.sha256(os.fsencode(address)).hexdigest()[:12]}"


def is_clone(repository: Repository) -> bool:
    """Tell whether this is one of Referee's own clones."""
    return repository.root.parent == clones_folder()


def clone_lock(folder: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(folder.with_name(f"{folder.name}.lock"), is_singleton=True)


def lock_if_remote(repo: str | None) -> AbstractContextManager[object]:
    """Lock a clone, which has one working tree, so that series take turns to read their config and patches."""
    return clone_lock(folder_of(repo)) if repo and is_remote(repo) else nullcontext()


def run_network_command(repository: Repository, *args: str, timeout: float = TIMEOUT) -> str:
    """Run a git command that uses the network. It cannot prompt for a password, and does not outlive Referee."""
    command = shlex.join([*GIT, *args])
    env = user_environment() | {"GIT_TERMINAL_PROMPT": "0"}
    (outcome,) = processes.run(processes.Job(command, repository.root, env, timeout, owner="git"))
    if not outcome.ok:
        lines = [line for line in tail(outcome.stderr).splitlines() if line.strip() and not line.startswith("hint:")]
        message = " ".join(lines) or "it said nothing"
        raise SetupError(without_credentials(f"git {args[0]} {describe_exit(outcome)}: {message}"))
    return os.fsdecode(outcome.stdout)


def open_repository(repo: str) -> Repository:
    """Open a local repository as it is. For a remote one, create or update Referee's own clone, and open that."""
    folder = folder_of(repo)
    if not is_remote(repo):
        return Repository.open(folder)
    repo = repo if is_url(repo) else os.path.realpath(repo)
    if repo.startswith("-"):
        raise SetupError(f"repo: {without_credentials(repo)!r} is neither a folder nor a git URL.")
    # The folder is private, because a clone's config holds the URL with any credentials.
    clones_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    with clone_lock(folder):
        is_new = not (folder / ".git/HEAD").exists()
        try:
            if is_new:
                _create_clone(folder, repo)
            repository = Repository.open(folder)
            for stale in ("index.lock", "config.lock", "HEAD.lock"):  # A git that was killed leaves these.
                (repository.git_dir / stale).unlink(missing_ok=True)
            if repo != without_credentials(repo) or not _setting(repository, "remote.origin.url"):
                repository.run("config", "remote.origin.url", repo)
            repository.run("config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")
            run_network_command(
                repository, "fetch", "--quiet", "--prune", "--tags", "--force", "--no-recurse-submodules", "origin"
            )
        except BaseException as error:
            if is_new:
                remove(folder)
            if isinstance(error, SetupError):
                raise SetupError(without_credentials(f"Cannot fetch {repo}. {error}")) from None
            raise
    return repository


def _create_clone(folder: Path, repo: str) -> None:
    """Make an empty repository with the remote's kind of object ids, since git cannot fetch across kinds."""
    git(clones_folder(), "init", "--quiet", "--template=", str(folder))
    probe = Repository.open(folder)
    probe.run("config", "remote.origin.url", repo)  # On a command line, other users could read its credentials.
    first_id = run_network_command(probe, "ls-remote", "origin").partition("\t")[0]
    if len(first_id) == 64:
        remove(folder)
        git(clones_folder(), "init", "--quiet", "--template=", "--object-format=sha256", str(folder))


def check_out(clone: Repository, commit: str) -> None:
    """Check a commit out, with its submodules, in one of Referee's own clones."""
    assert is_clone(clone)
    with clone_lock(clone.root):
        git(clone.root, "checkout", "--quiet", "--force", "--detach", commit)
        if (clone.root / ".gitmodules").exists():
            run_network_command(clone, "submodule", "--quiet", "update", "--init", "--recursive", "--force")


def _setting(repository: Repository, key: str) -> str:
    return repository.text("config", "--get", key, check=False)


def _branch(repository: Repository, ref: str) -> str | None:
    full_name = repository.text(
        "rev-parse", "--verify", "-q", "--symbolic-full-name", "--end-of-options", ref, check=False
    )
    return full_name.removeprefix("refs/heads/") if full_name.startswith("refs/heads/") else None


def remote_of(repository: Repository, ref: str = "HEAD") -> str | None:
    """Choose the remote that the ref names or tracks, or else origin, or else the only one."""
    names = repository.text("remote").splitlines()
    tracked = _setting(repository, f"branch.{_branch(repository, ref)}.remote")
    preferred = [name for name in names if ref.removeprefix("refs/remotes/").startswith(f"{name}/")]
    preferred += [tracked, "origin"]
    if len(names) == 1:
        preferred += names
    return next((name for name in preferred if name in names), None)


def require_remote(repository: Repository, ref: str, key: str) -> str:
    """Return the ref's remote. If there is none, the error names `key` as the setting that needs one."""
    name = remote_of(repository, ref)
    if name:
        return name
    raise SetupError(f"{key} needs a remote, and {repository.root} has no origin. Add one with `git remote add`.")


def fetch_commit(repository: Repository, ref: str) -> str:
    """Fetch the commit that the ref has on its remote now, without moving any of the user's refs."""
    name = require_remote(repository, ref, "fetch: true")
    local_commit = repository.find(ref)
    if local_commit and (local_commit.startswith(ref.lower()) or re.search(r"[~^]|@\{", ref)):
        return local_commit  # A commit id, or an expression such as HEAD~2, cannot be fetched by name.
    branch = _branch(repository, ref)
    if branch:
        remote_ref = _setting(repository, f"branch.{branch}.merge") or f"refs/heads/{branch}"
    else:
        remote_ref = ref.removeprefix("refs/remotes/").removeprefix(f"{name}/")
    if re.search(r"[:*\s]|^[-+]", remote_ref):
        raise SetupError(f"{ref!r} is not a commit, branch or tag.")
    temporary_ref = f"refs/referee/fetching-{secrets.token_hex(4)}"
    try:
        run_network_command(repository, *FETCH, "--", name, f"{remote_ref}:{temporary_ref}")
        return repository.resolve(temporary_ref)
    except SetupError as error:
        raise SetupError(f"Cannot fetch {ref} from {name}. {error}") from None
    finally:
        repository.run("update-ref", "-d", temporary_ref, check=False)
