"""Test the analysis side with the oldest libraries that are allowed, and with the newest Python.

With no argument, a short selection runs in each environment. With an environment's name, the whole
analysis side runs in that one, and further arguments are passed on to pytest.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / ".venv" / "environments"
UV = [sys.executable, "-m", "uv"]
# Each one's Python, how uv chooses among the versions that pyproject.toml allows, and its extras.
ENVIRONMENTS = {
    "lowest": ("3.11", "lowest-direct", "[bayes,cluster,online]"),
    "newest": ("3.13", "highest", ""),
}
SHORT = ["tests/test_whole_analysis.py", "tests/data/test_reading.py"]
ONE_FOR_EACH_EXTRA = [
    "tests/estimate/test_posterior.py::test_a_groups_posterior_agrees_with_quadrature",
    "tests/jobs/test_cluster.py::TestTwoWorkers::test_many_small_calls_come_back_in_order",
    "tests/experiment/browser/test_recruiting.py::test_declining_stores_nothing_and_frees_the_slot",
]
WHOLE = "cli compare data engine estimate formats io jobs models planning report results".split()
WHOLE += ["test_whole_analysis.py"]
WHOLE_NEEDS = "distributed groupBMC playwright psutil statsmodels".split()
NEEDS_NUMPY_2 = "tests/compare/test_evidence.py::test_it_agrees_with_groupbmc"


class SetupError(Exception):
    pass


def output_of(*command):
    """None if the program is absent, or fails."""
    if not shutil.which(command[0]):
        return None
    done = subprocess.run(command, capture_output=True, text=True)
    return None if done.returncode else done.stdout.strip()


def find_python(version):
    """One that is installed already, or else one from conda-forge, or else one from uv."""
    find = [*UV, "python", "find", "--system", "--no-project", version]
    if found := output_of(*find) or output_of("pyenv", "prefix", version):
        return found
    prefix = FOLDER / f"python-{version}"
    for conda in ("micromamba", "mamba", "conda"):
        create = [conda, "create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge"]
        if output_of(*find[:-1], prefix) or output_of(*create, f"python={version}") is not None:
            return prefix
    if output_of(*UV, "python", "install", "--no-bin", version) is not None:
        return version
    raise SetupError(
        f"Python {version} is not on the PATH or in pyenv, and neither conda-forge nor uv could "
        f"supply it. Install it, so that `python{version}` runs."
    )


def make_environment(name, tools):
    version, resolution, extras = ENVIRONMENTS[name]
    folder = FOLDER / name
    install = [*UV, "pip", "install", "-q", "--system-certs", "--python", folder]
    for command in [
        [*UV, "venv", "-q", "--clear", "--no-project", "--python", find_python(version), folder],
        [*install, "--resolution", resolution, "-e", f"{ROOT}{extras}"],
        [
            *install,
            "pytest",
            "hypothesis",
            "openpyxl",
            "python-xlib",
            *tools,
        ],  # apart, or these would be the oldest too
    ]:
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise SetupError(done.stderr)
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run_tests(name, arguments, tools=(), **options):
    python = make_environment(name, tools)
    # Old libraries call what their own dependencies have since deprecated.
    leniency = ["-W", "ignore::DeprecationWarning", "--deselect", NEEDS_NUMPY_2]
    own = ["-p", "no:cacheprovider", "--basetemp", FOLDER / f"{name}-files"]
    # Two versions of numba would overwrite each other's cache.
    env = os.environ | {"NUMBA_CACHE_DIR": str(FOLDER / f"{name}-compiled")}
    command = [python, "-m", "pytest", *(leniency if name == "lowest" else []), *own, *arguments]
    return subprocess.run(command, cwd=ROOT, env=env, **options)


def passes_short_selection(name):
    selection = SHORT + ONE_FOR_EACH_EXTRA if name == "lowest" else SHORT
    try:
        done = run_tests(name, ["-q", *selection], capture_output=True, text=True)
    except SetupError as error:
        print(f"The {name} environment could not be made. {error}", flush=True)
        return False
    # All at once, since the main tests are printing too.
    print(f"\nIn the {name} environment:\n{done.stdout}{done.stderr}", flush=True)
    return done.returncode == 0


def main(name=None, *arguments):
    if name is None:
        return 0 if all(list(map(passes_short_selection, ENVIRONMENTS))) else 1
    if name not in ENVIRONMENTS:
        return f"There is no environment {name!r}. Choose {' or '.join(ENVIRONMENTS)}."
    try:
        paths = [f"tests/{path}" for path in WHOLE]
        return run_tests(
            name, ["-o", f"testpaths={' '.join(paths)}", *arguments], WHOLE_NEEDS
        ).returncode
    except SetupError as error:
        return f"The {name} environment could not be made. {error}"


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
