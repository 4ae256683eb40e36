"""An environment outside the checkout that holds this project's wheel, as a user's would."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from functools import cache
from importlib import metadata
from pathlib import Path

CHECKOUT = Path(__file__).parent.parent
_SOURCES = ("majordomus", "capabilities", "transports", "benchmarks")
_FILES = ("pyproject.toml", "setup.py", "MANIFEST.in", "registry.yaml", "README.md", "LICENSE")
_LEFT_OUT = shutil.ignore_patterns("__pycache__", "peers", "build", "*.egg-info")


def run(*command, cwd=None, env=None, status=0):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=240,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def programs(tmp_path_factory):
    """The environment's folder of programs. It is made once for a test session."""
    return _environment(tmp_path_factory.getbasetemp() / "installed")


def install(programs, project):
    """Build a copy of a project, so that its folder stays clean, and install the wheel."""
    copy = programs.parent.parent / "projects" / project.name
    shutil.copytree(project, copy, ignore=_LEFT_OUT)
    _build_and_install(programs, copy)


@cache
def _environment(folder):
    source = folder / "source"
    for name in _SOURCES:
        shutil.copytree(CHECKOUT / name, source / name, ignore=_LEFT_OUT)
    for name in _FILES:
        shutil.copy(CHECKOUT / name, source)
    venv.create(folder / "venv", symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": folder / "venv", "platbase": folder / "venv"})
    _build_and_install(Path(paths["scripts"]), source)
    # The libraries are borrowed. A plain path does not bring our editable install along.
    Path(paths["purelib"], "libraries.pth").write_text(sysconfig.get_path("purelib") + "\n")
    return Path(paths["scripts"])


def _build_and_install(programs, project):
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet"]
    offline = ["--no-build-isolation", "--no-index"] if _can_build_here() else []
    run(*pip, "wheel", "--no-deps", *offline, "--wheel-dir", project / "dist", project)
    [wheel] = (project / "dist").glob("*.whl")
    run(*pip, "--python", programs / "python", "install", "--no-deps", "--no-index", wheel)


def _can_build_here():
    versions = [each.version for each in metadata.distributions(name="setuptools")]
    return bool(versions) and int(versions[0].partition(".")[0]) >= 77
