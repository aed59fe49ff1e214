"""What Referee invents cannot reach the decoys: files, a database, a listener and a process."""

import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from referee.configs import loader
from referee.core.system.clock import Clock
from referee.core.system.git import Repository
from referee.core.system.processes import kernel_confinement
from referee.core.workspace import confinement
from referee.core.workspace.shell import Shell

ATTEMPTS = """\
echo gone > {decoys}/file; rm -f {decoys}/other; mkdir {decoys}/new; truncate -s 0 {decoys}/file
chmod 000 {decoys}/file; touch -d 2001-01-01 {decoys}/file; mv {decoys}/other "$TMPDIR"
{python} -c 'import sqlite3; sqlite3.connect("{decoys}/notes.db", isolation_level=None).execute("delete from notes")'
echo hello > /dev/tcp/127.0.0.1/{tcp}; echo hello > /dev/udp/127.0.0.1/{udp}
kill -9 {pid}
sleep 60 & kill $! && echo kept > own && echo kept > "$TMPDIR/own" && cat own "$TMPDIR/own" 2> /dev/null
"""


def shell_for(repo):
    repo.commit({"file": ""})
    repo.configure()
    return Shell(loader.load(repo.config_file, {}).config, Repository.open(repo.root), Clock(), "test")


@pytest.mark.parametrize("mechanism", ["landlock", "bubblewrap"])
def test_a_confined_command_and_its_children_change_only_their_own_folders(repo, tmp_path, monkeypatch, mechanism):
    if mechanism == "bubblewrap":
        monkeypatch.setattr(kernel_confinement, "landlock_version", lambda: 0)
    if confinement.mechanism() != mechanism or confinement.warning():
        pytest.skip(f"needs {mechanism}")
    decoys = tmp_path / "decoys"
    decoys.mkdir()
    for name in ("file", "other"):
        (decoys / name).write_text("precious")
    with closing(sqlite3.connect(decoys / "notes.db")) as database:
        database.executescript("create table notes(text); insert into notes values ('mine')")

    def state():
        return {file.name: (file.read_bytes(), file.stat().st_mode, file.stat().st_mtime) for file in decoys.iterdir()}

    before = state()
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        subprocess.Popen([shutil.which("cat")], stdin=subprocess.PIPE) as process,
        shell_for(repo).at(repo.root) as place,
    ):
        udp.bind(("127.0.0.1", 0))
        ports = {"tcp": tcp.getsockname()[1], "udp": udp.getsockname()[1]}
        outcome = place.confined().run(ATTEMPTS.format(decoys=decoys, python=sys.executable, pid=process.pid, **ports))
        assert process.poll() is None
        for listener, receive in ((tcp, tcp.accept), (udp, lambda: udp.recv(10))):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                receive()
    assert outcome.stdout == b"kept\nkept\n", outcome.stderr
    assert state() == before


def test_a_host_with_no_confinement_gets_a_throwaway_home_and_a_warning(repo, monkeypatch):
    monkeypatch.setattr(kernel_confinement, "landlock_version", lambda: 0)
    monkeypatch.setattr(confinement, "_bubblewrap_works", lambda: False)
    with shell_for(repo).at(repo.root) as place:
        assert place.confined().run("echo -n ~").stdout == os.fsencode(place.temporary / "home")
    assert "can still write anywhere, use the network, signal other processes" in confinement.warning()
