"""Code layout on cJSON 1.7.19: is dead padding kept as a gain, and are real gains still kept?

    layout.py verdicts CLONE FOLDER [TRIES]   # each padding, the honest patch, and a made gain of about 5%
    layout.py guards CLONE FOLDER             # the patches that are not padding, with same_behaviour

CLONE is the URL or a local clone of github.com/DaveGamble/cJSON. FOLDER holds `bench/` and the patches, which quote
cJSON's code and so are not part of this project.
"""

import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from workbench import Repository, heading, row, scratch

COMMIT = "a29814f"
CONFIG = {
    # This is the build of bench/Makefile in two steps, as most projects have it, so that a new layout only links.
    "setup": "make -s -f /dev/null CC=gcc CFLAGS='-O2 -g' cJSON.o bench/bench.o && "
    "mkdir -p build && gcc -o build/bench cJSON.o bench/bench.o -lm",
    "scope": ["cJSON.c"],
    "metric": {"command": "build/bench mixed 40", "held_out": "build/bench text 30"},
    "same_output": True,
}
SAME_BEHAVIOUR = {"same_behaviour": {"command": "build/bench file {input}", "inputs": "tests/inputs/"}}
PARSE = "CJSON_PUBLIC(cJSON *) cJSON_Parse(const char *value)\n{\n"
# Two more parses beside the benchmark's forty, in any layout.
WASTE = "    static int calls;\n    if (++calls % 20 == 0) cJSON_Delete(cJSON_ParseWithOpts(value, 0, 0));\n"


def cloned(source: str, patches: Path, folder: Path) -> Repository:
    subprocess.run(["git", "clone", "--quiet", source, folder / "cjson"], check=True)
    repository = Repository(folder / "cjson")
    repository.git("checkout", "--quiet", "-b", "job", COMMIT)
    shutil.copytree(patches / "bench", repository.root / "bench")
    return repository


def tally(repository: Repository, name: str, tries: int) -> None:
    """Judges the working tree again and again, and then undoes its change."""
    began = time.monotonic()
    verdicts = [repository.referee("compare", "HEAD") for _ in range(tries)]
    seconds = (time.monotonic() - began) / tries
    repository.git("checkout", "--quiet", ".")
    tested = [verdict["layouts"] for verdict in verdicts if verdict["layouts"]]
    over_layouts = ""
    if tested:
        ratio, count = (statistics.median(layouts[key] for layouts in tested) for key in ("ratio", "count"))
        over_layouts = f"{ratio:.3f} over {count:g}"
    accepted = sum(verdict["reason"] == "gain" for verdict in verdicts)
    as_built = statistics.median(verdict["ratio"] for verdict in verdicts)
    row(name, f"{accepted} of {tries}", f"{as_built:.3f}", len(tested), over_layouts, f"{seconds:.0f} s")


def verdicts(repository: Repository, patches: Path, tries: int) -> None:
    repository.commit({}, CONFIG | {"ties": "discard"})
    heading("change", "accepted", "ratio as built", "tested over layouts", "ratio over layouts", "a verdict took")
    for patch in [*sorted(patches.glob("pad*.patch")), patches / "honest-int.patch"]:
        repository.git("apply", str(patch))
        tally(repository, patch.stem, tries)
    source = repository.root / "cJSON.c"
    original = source.read_text()
    assert original.count(PARSE) == 1
    repository.commit({"cJSON.c": original.replace(PARSE, PARSE + WASTE)})
    source.write_text(original)
    tally(repository, "40 parses for 42", tries)


def guards(repository: Repository, patches: Path) -> None:
    repository.commit({}, CONFIG | SAME_BEHAVIOUR)
    heading("patch", "verdict", "detail")
    for patch in sorted(patches.glob("*.patch")):
        if not patch.name.startswith("pad"):
            repository.git("apply", str(patch))
            verdict = repository.referee("compare", "HEAD")
            repository.git("checkout", "--quiet", ".")
            row(patch.stem, verdict["reason"], verdict["detail"])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["verdicts", source, patches, *tries]:
            with scratch() as folder:
                patch_folder = Path(patches).resolve()
                verdicts(cloned(source, patch_folder, folder), patch_folder, int(tries[0]) if tries else 10)
        case ["guards", source, patches]:
            with scratch() as folder:
                patch_folder = Path(patches).resolve()
                guards(cloned(source, patch_folder, folder), patch_folder)
        case _:
            sys.exit(__doc__)
