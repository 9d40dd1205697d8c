"""Set everything up, then run the linters, MkDocs, the type checkers and the tests.

It needs only Python 3.11 or later.

Arguments are passed on to pytest. With `--environment lowest` or `--environment newest` first, only
the analysis side is tested, with those versions (see environments.py).
"""

import os
import shutil
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
SPREADSHEET = "libreoffice-calc-nogui"
BROWSERS = ["chromium", "chromium-browser", "google-chrome"]
# A virtual screen, OpenGL, the ptb keyboard, Qt's dialog, and fonts and layout for other scripts.
WINDOW_PACKAGES = (
    "xvfb x11-xkb-utils libgl1 libgl1-mesa-dri libglu1-mesa libfontconfig1 libjack-jackd2-0 "
    "libxcb-icccm4 libxcb-keysyms1 fonts-dejavu-core fonts-wqy-microhei libfribidi0"
).split()

# By program, its package: to check the browser's player, and to test serving as the guide does it.
PROGRAMS = {
    "npm": "npm",
    "firefox-esr": "firefox-esr",
    "WebKitWebDriver": "webkit2gtk-driver",
    "nginx": "nginx-light",
    "openssl": "openssl",
}


def program_path(name):
    """Debian keeps servers off an ordinary user's PATH."""
    return shutil.which(name) or shutil.which(name, path="/usr/sbin")


def run(*command):
    print("+", *command, flush=True)
    if status := subprocess.run(command, cwd=ROOT).returncode:
        print("Failed:", *command, flush=True)
        sys.exit(status)


def install_system_packages():
    needed = [*WINDOW_PACKAGES, "git", *([] if any(map(shutil.which, BROWSERS)) else ["chromium"])]
    needed += [] if shutil.which("soffice") else [SPREADSHEET]
    needed += [package for program, package in PROGRAMS.items() if not program_path(program)]
    if not shutil.which("apt-get"):
        print("Some tests skip or fail without what Debian calls:", *needed)
        return
    query = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n", *needed]
    states = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    if missing := [name for name in needed if f"{name} installed" not in states]:
        as_root = [] if os.geteuid() == 0 else ["sudo"]
        apt = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        run(*apt, "update")
        run(*apt, "install", "-y", "--no-install-recommends", *missing)


def install_python_packages():
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    # uv installs PsychoPy's 1.5 GB in seconds, where pip takes minutes.
    run(PYTHON, "-m", "pip", "install", "-q", "-c", "constraints.txt", "uv")
    extras = "dev,docs,cluster,online,bayes" + (",lab" if sys.version_info < (3, 13) else "")
    uv = [PYTHON, "-m", "uv", "pip", "install", "-q", "--system-certs"]
    run(*uv, "--python", PYTHON, "-c", "constraints.txt", "-e", f".[{extras}]")


def check_player():
    npm = program_path("npm") or sys.exit("Install Node.js, with which the player is checked.")
    run(npm, "ci", "--no-audit", "--no-fund", "--ignore-scripts")
    run(npm, "run", "--silent", "check")


def main():
    # The tests start hundreds of Pythons. Each module is then compiled once, if it is used at all.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    install_system_packages()
    install_python_packages()
    if sys.argv[1:2] == ["--environment"]:
        run(PYTHON, "tests/environments.py", *(sys.argv[2:] or [""]))
        return
    run(PYTHON, "-m", "ruff", "check", ".")
    run(PYTHON, "-m", "ruff", "format", "--check", ".")
    # These take turns beside the tests, of which the first spend much of their time waiting.
    checks = {
        "the player's linter and type checker": check_player,
        "MkDocs": partial(run, PYTHON, "-m", "mkdocs", "build", "--strict"),
        "mypy": partial(run, PYTHON, "-m", "mypy"),
        "the tests with other versions": partial(run, PYTHON, "tests/environments.py"),
    }
    with ThreadPoolExecutor(1) as beside:
        started = {name: beside.submit(check) for name, check in checks.items()}
        in_order = ["--dist", "loadfile", "--no-loadscope-reorder"]  # see conftest.py
        run(PYTHON, "-m", "pytest", "-n", "auto", *in_order, "--durations=15", *sys.argv[1:])
        if failed := [name for name, check in started.items() if check.exception()]:
            sys.exit(f"The tests passed, but not {' or '.join(failed)}. See above for why.")


if __name__ == "__main__":
    main()
