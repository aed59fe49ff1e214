"""The built-in agent's file tools."""

import os
import random

import pytest

from referee.core.proposers.file_tools import MAX_OUTPUT, FileTools, ToolError


@pytest.fixture
def tools(tmp_path):
    root = tmp_path / "copy"
    for name, text in {"copy/src/a.py": "x = 1\n", "copy/.git/config": "secret", "copy-2/b.txt": "secret"}.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    links = {"out": "../copy-2", "out.txt": "../copy-2/b.txt", "new": "../copy-2/new", "git": ".git", "loop": "loop"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    return FileTools(root, ["src/a.py", "hidden.txt", *links])


@pytest.mark.parametrize(
    "path",
    [
        *("../copy-2/b.txt", "src/../../copy-2/b.txt", "{above}/copy-2/b.txt", "out/b.txt", "out.txt", "new"),
        *(".git/config", ".GIT/config", "src/.git/config", "git/config", "loop/../out.txt"),
    ],
)
def test_no_tool_leaves_the_copy_or_enters_git(tools, tmp_path, path):
    path = path.format(above=tmp_path)
    for tool, *rest in ([tools.read_file], [tools.list_files], [tools.write_file, "x"], [tools.edit_file, "sec", ""]):
        with pytest.raises(ToolError):
            tool(path, *rest)
    assert not tools.edited


def test_no_mix_of_steps_reaches_outside(tools, tmp_path):
    steps, draw = ["..", ".", "src", "out", "git", "loop", "new", "copy-2", "b.txt", "config", ""], random.Random(5)
    refused = 0
    for _ in range(1000):
        try:
            tools.write_file("./" + "/".join(draw.choices(steps, k=draw.randint(1, 4))), "overwritten")
        except (ToolError, OSError):
            refused += 1
    assert 0 < refused < 1000
    assert sorted(os.listdir(tmp_path)) == ["copy", "copy-2"]
    for folder in (tmp_path / "copy-2", tools.root / ".git"):
        assert [file.read_text() for file in folder.iterdir()] == ["secret"]


def test_listing_and_searching_follow_no_link(tools):
    tools.write_file("src/new.py", "y = X\n")
    assert tools.list_files() == "src/a.py 6\nsrc/new.py 6"
    assert tools.search("x") == "src/a.py:1: x = 1\nsrc/new.py:1: y = X"
    assert tools.search("secret") == "No line has it."


def test_an_edit_keeps_the_rest_of_the_file_as_it_was(tools, tmp_path):
    file = tools.root / "run.sh"
    file.write_bytes(before := b"\xef\xbb\xbfcaf\xe9\r\none\r\ntwo\r\ntwo\r\n")
    file.chmod(0o755)
    os.link(file, tmp_path / "store")
    tools.edit_file("run.sh", "one\ntwo", "1\n2")
    assert file.read_bytes() == b"\xef\xbb\xbfcaf\xe9\r\n1\r\n2\r\ntwo\r\n"
    assert os.access(file, os.X_OK)
    assert (tmp_path / "store").read_bytes() == before
    for old, problem in (("three", "does not occur"), ("", "does not occur"), ("\n", "occurs 4 times")):
        with pytest.raises(ToolError, match=problem):
            tools.edit_file("run.sh", old, "x")


def test_output_is_bounded_and_a_long_file_can_be_read_in_parts(tools):
    tools.write_file("long.txt", text := "\n".join(f"line {number}" for number in range(5000)))
    tools.write_file("wide.txt", "line" * 100_000)
    for number in range(200):
        tools.write_file(f"many/{'n' * 100}{number}", "")
    for answer in (tools.search("line"), tools.list_files(), tools.read_file("wide.txt")):
        assert len(answer) <= MAX_OUTPUT
        assert "cut short" in answer
    parts, first = [], 1
    while first:
        part, _, rest = tools.read_file("long.txt", first).partition("\n(cut short; go on with first_line=")
        parts.append(part)
        first = rest and int(rest.split()[0])
    assert "\n".join(parts) == text


def test_only_text_files_are_read(tools):
    os.mkfifo(tools.root / "pipe")
    (tools.root / "binary").write_bytes(b"\0\1")
    for name in ("pipe", "binary", "src", "hidden.txt"):
        with pytest.raises(ToolError):
            tools.read_file(name)
