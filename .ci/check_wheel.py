"""Installs Referee outside the checkout and runs the demo in a folder that has its own tasks.py and .env.

Usage: check_wheel.py [REQUIREMENT]      (default: a wheel built from this checkout; or git+file://...)
"""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "benchmarks"))
from demo import is_right  # noqa: E402

FOLDERS = ("src/referee", "configs", "deployments", "flows", "tasks")


def install(folder: Path, requirement: str | None) -> Path:
    """Referee itself comes from the requirement. Its dependencies are borrowed from here, which saves minutes."""
    if not requirement:
        subprocess.run(
            [sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT], check=True, capture_output=True
        )
        requirement = str(next((folder / "dist").glob("*.whl")))
    venv.create(folder / "venv")
    pip = [sys.executable, "-m", "pip", "--python", folder / "venv/bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-deps", requirement], check=True)
    site = next((folder / "venv/lib").glob("*/site-packages"))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return site / "referee"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        installed = install(folder, sys.argv[1] if len(sys.argv) > 1 else None)
        tracked = subprocess.check_output(["git", "ls-files", *FOLDERS], cwd=ROOT, text=True).splitlines()
        if missing := [path for path in tracked if not (installed / path.removeprefix("src/referee/")).exists()]:
            sys.exit(f"The installed package lacks {', '.join(missing)}")

        user = folder / "user"
        user.mkdir()
        (user / "tasks.py").write_text("raise SystemExit('the wrong tasks.py was imported')\n")
        (user / ".env").write_text("PREFECT_API_URL=http://127.0.0.1:9/api\nPREFECT_LOGGING_LEVEL=nonsense\n")
        own_prefect = folder / "own-prefect"
        env = {key: value for key, value in os.environ.items() if not key.startswith("PREFECT")} | {
            "REFEREE_HOME": str(folder / "home"),
            "PREFECT_HOME": str(own_prefect),
            "PREFECT_API_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{own_prefect}/named.db",
        }
        command = [folder / "venv/bin/referee", "demo", "demo", "--json"]
        series = json.loads(subprocess.check_output(command, cwd=user, env=env))
        if list(own_prefect.glob("*.db")):
            sys.exit("Referee's server wrote to the user's own Prefect database.")
        if not is_right(series) or not Path(series["report"]).is_file():
            sys.exit("The demo did not give its verdicts.")
    print("The installed package runs the demo.")


if __name__ == "__main__":
    main()
