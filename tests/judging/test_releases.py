"""Real releases of a real library, offered as a patch. pip fetches them."""

import pytest

import offline
import releases
from projects import Project, reasons

project = offline.project


@pytest.mark.slow
@pytest.mark.parametrize(
    ("workload", "reason", "status"),
    [("bench_packaging.py", "gain", "improved"), ("bench_packaging_prereleases.py", "output_changed", "no_gain")],
)
def test_packaging_25_to_26(project, tmp_path, workload, reason, status):
    built, base, new = releases.build(tmp_path / "packaging", "packaging", "25.0", "26.0", workload)
    project = Project(built.root)
    project.patches.mkdir()
    project.git("diff", f"--output={project.patches / 'packaging-26.patch'}", base, new)
    series = project.run("--ref", base, "--patches", project.patches)
    assert (reasons(series), series["status"]) == ([reason], status)
    assert project.git("diff", series["branch"], new if reason == "gain" else base) == ""
