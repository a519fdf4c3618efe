"""Installs gazeseg in a virtual environment beside this checkout, and runs it. It needs only Python.

python3 scripts/run.py serve [FLAGS]     or any other `gazeseg` command
python3 scripts/run.py test [FLAGS]      ruff, mypy, then pytest with FLAGS
"""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    wanted = (ROOT / ".python-version").read_text().strip()
    if sysconfig.get_python_version() != wanted:
        if not (other := shutil.which(f"python{wanted}")):
            sys.exit(f"gazeseg needs Python {wanted}, the newest that ONNX Runtime is built for: run this with that")
        hand_over([other, *sys.argv])
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if sys.argv[1] == "test":
        packages = ["-e", ".[cpu,video,train,dev]", "-e", "clients/python[pupil,neon,lsl]"]
        python = environment(".venv-dev", packages, [ROOT / "clients/python/pyproject.toml"])
        pytest = ["pytest", "--numprocesses=2", "--dist=loadfile", "--no-loadscope-reorder", *sys.argv[2:]]
        for tool in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], pytest):
            run([python, "-m", *tool])
        return
    sources = [path for folder in ("service", "model_export") for path in sorted((ROOT / folder).rglob("*"))]
    python = environment(
        ".venv", [".[cpu,video]"], [path for path in sources if path.is_file() and path.suffix != ".pyc"]
    )
    hand_over([python, "-P", "-m", "gazeseg", *sys.argv[1:]])


def hand_over(command: list[str]) -> NoReturn:
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


def environment(name: str, packages: list[str], sources: list[Path]) -> str:
    """Gives its Python. It installs again only after a change, or if the last install did not finish."""
    folder = ROOT / name
    python = str(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
    contents = b"".join(path.read_bytes() for path in (ROOT / "pyproject.toml", Path(__file__), *sources))
    stamp, digest = folder / "installed", hashlib.sha256(bytes(folder) + sys.version.encode() + contents).hexdigest()
    if not stamp.exists() or stamp.read_text() != digest:
        print(f"Installing into {folder}", file=sys.stderr)
        # A half-done install can leave a package that pip takes for whole.
        # So can one for another Python.
        is_whole = stamp.exists() and f"version = {platform.python_version()}" in (folder / "pyvenv.cfg").read_text()
        venv.create(folder, with_pip=True, clear=not is_whole, symlinks=os.name != "nt")
        stamp.unlink(missing_ok=True)
        run([python, "-m", "pip", "install", "--disable-pip-version-check", "--quiet", *packages])
        stamp.write_text(digest)
    return python


def run(command: list[str]) -> None:
    if status := subprocess.call(command, cwd=ROOT):
        sys.exit(status)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
