"""Set up `.venv` in this checkout, with nothing but Python, and then run the demo, the tests or Sphinx.

    python scripts/bootstrap.py demo [OPTIONS OF mtcryo demo]
    python scripts/bootstrap.py test [OPTIONS OF pytest]
    python scripts/bootstrap.py docs        # build the manual in site/
    python scripts/bootstrap.py install     # only install what the tests and linters need

On Debian and Ubuntu it also installs the system's libraries for Qt, and Xvfb for the tests.
"""

import importlib.util
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
EXTRAS = {"demo": ".[all]", "docs": ".[docs]", "test": ".[dev]", "install": ".[dev]"}
QT = (
    "libgl1 libegl1 libgl1-mesa-dri libglib2.0-0 libdbus-1-3 libfontconfig1 fonts-dejavu-core libxkbcommon-x11-0 "
    "libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0"
)


def run(*command: object) -> None:
    if status := subprocess.call([str(word) for word in command], cwd=ROOT):
        sys.exit(status)


def install_system_packages(names: list[str]) -> None:
    if not names or not shutil.which("apt-get"):
        return
    plan = subprocess.run(["apt-get", "install", "--simulate", "--no-upgrade", *names], capture_output=True, text=True)
    if plan.returncode or "\nInst " in plan.stdout:
        print("Installing system packages:", *names, flush=True)
        apt = ["sudo"] * (os.geteuid() != 0) + ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        run(*apt, "update")
        run(*apt, "install", "-y", "--no-install-recommends", "--no-upgrade", *names)


def main(task: str = "", *options: str) -> None:
    if task not in EXTRAS:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("napari-mtcryo needs Python 3.11 or newer.")
    names = [] if importlib.util.find_spec("ensurepip") else ["python3-venv"]
    if task in ("test", "install"):
        names += [*QT.split(), "xvfb", "xauth"]
    elif task == "demo" and os.environ.get("DISPLAY"):
        names += QT.split()
    install_system_packages(names)
    python = PROGRAMS / "python"
    if not shutil.which("uv", path=PROGRAMS):
        venv.create(PROGRAMS.parent, with_pip=True, symlinks=os.name != "nt")
        run(python, "-m", "pip", "install", "--quiet", "uv")
    extra = EXTRAS[task]
    run(python, "-m", "uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", ".venv", "--editable", extra)
    if task == "demo":
        run(PROGRAMS / "mtcryo", "demo", *options)
    elif task == "docs":
        run(python, "-m", "sphinx", "-W", "--keep-going", "-q", "docs", "site")
        print(ROOT / "site" / "index.html")
    elif task == "test":
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests already run on every core
        run(python, "-m", "pytest", "-q", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile", *options)


if __name__ == "__main__":
    main(*sys.argv[1:])
