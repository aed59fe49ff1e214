"""Secrets are recognised, and reach nothing that a series stores, shows or pushes."""

import subprocess
from pathlib import Path

import pytest

import offline
from projects import COST, reasons
from referee.core.system import secret_store, secrets

project = offline.project
TOKEN, PASSWORD = "madeupTOKEN0123456789xyz", "madeup-pass"


@pytest.fixture(autouse=True)
def new_process(monkeypatch):
    """Forgets the secrets that this process has met. A test may call it again."""

    def forget():
        monkeypatch.setattr(secrets, "_remembered", {})
        monkeypatch.setattr(secret_store, "_values", {})

    forget()
    return forget


@pytest.mark.parametrize(
    "name", ["SHOP_TOKEN", "PGPASSWORD", "db_pass", "MYSQL_PWD", "AWS_SECRET_ACCESS_KEY", "STRIPE_KEY", "GITHUB_PAT"]
)
def test_a_name_marks_a_secret(name):
    assert secrets.is_secret(name, PASSWORD)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("DATABASE_URL", f"postgres://shop:{PASSWORD}@db:5432/shop", True),
        ("REDIS", f"redis://:{PASSWORD}@cache", True),
        ("ORIGIN", f"https://{TOKEN}@example.com/shop.git", True),
        ("ANYTHING", "ghp_" + "a1" * 18, True),
        ("DATABASE_URL", "postgres://shop@db:5432/shop", False),
        ("PWD", "/some/folder", False),
        ("TOKEN_FILE", "token-of-the-day", False),
        ("SSH_AUTH_SOCK", "/run/agent.123456", False),
        ("GIT_AUTHOR_EMAIL", "someone@example.com", False),
        ("TOKENIZERS_PARALLELISM", "sometimes", False),
        ("MAX_TOKENS", "128000", False),
        ("SIGNING_KEY", "keys/signing.pem", False),
    ],
)
def test_a_value_can_decide(name, value, expected):
    assert secrets.is_secret(name, value) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Bearer {TOKEN}.", "Bearer [SHOP_TOKEN]."),
        (f"'{TOKEN[:15]}…{TOKEN[-3:]}'", "'[SHOP_TOKEN]…xyz'"),
        (f"…{TOKEN[5:]}", "…[SHOP_TOKEN]"),
        ('login p@ss"w0rd or p%40ss%22w0rd or p@ss\\"w0rd', "login [DB_URL] or [DB_URL] or [DB_URL]"),
        ("cannot reach amqp://shop:hunter2@queue/1", "cannot reach amqp://shop:[URL_PASSWORD]@queue/1"),
        ("sh -c 'OTHER_TOKEN=hunter2 make'", "sh -c 'OTHER_TOKEN=[OTHER_TOKEN] make'"),
        ("sorted(rows, key=operator.itemgetter)", None),
        ('TOKEN="$SHOP_TOKEN" curl http://localhost:8000/a@b https://{user}:{password}@host', None),
    ],
)
def test_redaction(monkeypatch, text, expected):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # it quotes the text
    monkeypatch.setenv("SHOP_TOKEN", TOKEN)
    monkeypatch.setenv("DB_URL", "mysql://shop:p%40ss%22w0rd@db/shop")
    assert secrets.redact(text) == (expected or text)
    assert secrets.redact(secrets.redact(text)) == (expected or text)


def everything_kept(project, series, remote):
    """The series' folder and every object on the remote, as text."""
    files = [file.read_bytes() for file in Path(series["directory"]).rglob("*") if file.is_file()]
    pushed = subprocess.check_output(["git", "-C", remote, "cat-file", "--batch-all-objects", "--batch"])
    assert b'"type": "trial"' in pushed
    return b"".join([*files, pushed]).decode(errors="replace")


def test_secrets_in_commands_and_output_are_kept_nowhere_and_later_processes_still_have_them(
    project, tmp_path, monkeypatch, new_process
):
    inline, flagged = "inline-0123456789", "flagged-0123456789"
    seen = tmp_path / "seen"
    check = f'echo "$1 $INLINE_TOKEN $SHOP_TOKEN" | tee -a {seen}; grep -qv 7 cost.txt\n'
    project.commit(COST | {"check.sh": check})
    remote = tmp_path / "remote.git"
    project.git("init", "--quiet", "--bare", str(remote))
    project.git("remote", "add", "origin", str(remote))
    monkeypatch.setenv("SHOP_TOKEN", TOKEN)
    project.configure(
        checks=f"INLINE_TOKEN={inline} bash check.sh 'pg://shop:{PASSWORD}@db'",
        proposer={"command": f"cat $REFEREE_BRIEF >> {tmp_path}/briefs; echo $((80 - 10 * REFEREE_TRIAL)) > cost.txt"},
        budget={"trials": 2},
        push=True,
    )
    series = project.run(
        "--goal", f"Speed up pg://shop:{PASSWORD}@db", "--setup", f"SETUP_KEY={flagged}; echo $SETUP_KEY >> {seen}"
    )
    assert (reasons(series), series["status"]) == (["check_failed", "gain"], "improved")

    for command in (["verify"], ["run", "--extend", "--max-iter", "1"]):
        new_process()
        seen.unlink()
        result = project.referee(*command)
        assert result.status == 0, result.err
        assert set(seen.read_text().splitlines()) == {flagged, f"pg://shop:{PASSWORD}@db {inline} {TOKEN}"}

    kept = everything_kept(project, series, remote) + (tmp_path / "briefs").read_text() + result.out + result.err
    assert "[INLINE_TOKEN] [SHOP_TOKEN]" in kept
    assert [secret for secret in (TOKEN, PASSWORD, inline, flagged) if secret in kept] == []
    assert secret_store.file_of(series["series"]).stat().st_mode & 0o777 == 0o600


def test_another_machine_takes_an_inline_secret_from_its_environment(project, monkeypatch, new_process):
    project.commit(COST)
    project.patch("Halve it", {"cost.txt": "50\n"})
    project.configure(checks=f"SHOP_TOKEN={TOKEN}; test ${{#SHOP_TOKEN}} = {len(TOKEN)}")
    series = project.run()
    secret_store.file_of(series["series"]).unlink()
    new_process()
    refused = project.referee("verify")
    assert (refused.status, "Set the environment variable SHOP_TOKEN" in refused.err) == (2, True)
    monkeypatch.setenv("SHOP_TOKEN", TOKEN)
    assert project.referee("verify", "--json").json["verification"]["status"] == "confirmed"


def test_a_counterexample_does_not_store_a_secret(project, monkeypatch):
    library = "def header(token):\n    return 'Bearer ' + token if len(token) == 24 else ''\n"
    project.commit(COST | {"lib.py": library, "drive.py": "import lib, os\nlib.header(os.environ['SHOP_TOKEN'])\n"})
    project.patch("Lower case", {"lib.py": library.replace("Bearer", "bearer")})
    project.configure(same_behaviour={"record": "python drive.py"})
    monkeypatch.setenv("SHOP_TOKEN", TOKEN)
    series = project.run()
    kept = "".join(file.read_text() for file in Path(series["directory"]).rglob("*") if file.is_file())
    assert (reasons(series), TOKEN[:12] in kept) == (["output_changed"], False)
