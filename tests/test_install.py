"""catmodel installed as a user would, in a new environment outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
from contextlib import contextmanager

import pandas as pd
import pytest

from catmodel import predict
from tests.helpers import ROOT, SMALL, write
from tests.online.scripted import Scripted, request

CONSTRAINED = ["-q", "-c", ROOT / "constraints.txt"]
UV = [sys.executable, "-m", "uv"]
PURE_PYTHON = {"esprima", "moviepy"}  # these have no wheel, and build without a compiler
# The checkout must be out of sight, and numba says what it saves and loads.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "NUMBA_CACHE_DIR")
} | {"NUMBA_DEBUG_CACHE": "1"}


def run(*command, cwd, env=ENVIRONMENT):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "platform",
    [
        "x86_64-pc-windows-msvc",
        "x86_64-apple-darwin",
        "aarch64-apple-darwin",
        "x86_64-manylinux_2_35",
    ],
)
def test_no_extra_needs_a_compiler(platform):
    """Without --only-binary, uv takes the newest version even if it has no wheel, as pip does."""
    resolve = [*UV, "pip", "compile", "-q", "--system-certs", "pyproject.toml", "--all-extras"]
    target = ["--python-platform", platform, "--python-version", "3.11"]
    oldest_mac = ENVIRONMENT | {"MACOSX_DEPLOYMENT_TARGET": "13.0"}
    lock = tomllib.loads(run(*resolve, *target, "--format=pylock.toml", cwd=ROOT, env=oldest_mac))
    has_wheel = {package["name"]: "wheels" in package for package in lock["packages"]}
    assert has_wheel["psychopy"]
    assert {name for name in has_wheel if not has_wheel[name]} <= PURE_PYTHON


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "build", "--wheel", "--installer", "uv", "--outdir", folder]
    run(*build, cwd=ROOT, env=ENVIRONMENT | {"UV_SYSTEM_CERTS": "1"})
    return next(folder.glob("*.whl"))


@pytest.fixture
def git_url():
    if not shutil.which("git") or not (ROOT / ".git").exists():
        pytest.skip("needs git, and the project as a git repository")
    return f"git+{ROOT.as_uri()}"


@pytest.fixture(scope="module")
def scripts(tmp_path_factory, wheel):
    """The wheel and what it asks for, which uv has at hand and pip would unpack anew."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder)
    run(
        *UV, "pip", "install", "--system-certs", "--python", folder, *CONSTRAINED, wheel, cwd=folder
    )
    return folder / ("Scripts" if sys.platform == "win32" else "bin")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@contextmanager
def read_only(scripts, home, cwd):
    """Gives a function that runs catmodel as someone who cannot write to its folders."""
    [package] = scripts.parent.glob("[Ll]ib/**/site-packages/catmodel")
    folders = [package, *filter(os.path.isdir, package.rglob("*"))]
    # Root writes anywhere, unless it gives up that power.
    is_root = os.name == "posix" and os.geteuid() == 0
    humbly = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * is_root
    env = ENVIRONMENT | {"HOME": str(home), "XDG_CACHE_HOME": str(home / ".cache")}
    for folder in folders:
        folder.chmod(0o555)
    try:
        yield lambda *arguments: run(*humbly, scripts / "catmodel", *arguments, cwd=cwd, env=env)
    finally:
        for folder in folders:
            folder.chmod(0o755)
    assert os.name != "posix" or not list(package.rglob("*.nbi"))


@pytest.mark.parametrize("source", ["git_url", "wheel"])
def test_it_installs_with_its_files_and_without_psychopy(scripts, home, tmp_path, source, request):
    there = ["--python", scripts.parent]
    run(*UV, "pip", "uninstall", *there, "catmodel", cwd=tmp_path)
    pip = [sys.executable, "-m", "pip", *there]
    run(*pip, "install", *CONSTRAINED, request.getfixturevalue(source), cwd=tmp_path)
    installed = run(*UV, "pip", "list", *there, cwd=tmp_path).lower()
    assert "catmodel" in installed and "psychopy" not in installed

    with read_only(scripts, home, tmp_path) as catmodel:
        assert "96 trials" in catmodel("preview", "overlap")
    session = [scripts / "catmodel", "run", "overlap", "--participant", "1"]
    refused = subprocess.run(session, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
    assert refused.returncode == 2
    assert 'pip install ".[lab]"' in refused.stderr
    for file in ("_data/datasets/checksums/region-attention.txt", "_report/templates/report.html"):
        assert any(scripts.parent.rglob(f"catmodel/{file}"))


def test_the_demo_works(scripts, home, tmp_path):
    with read_only(scripts, home, tmp_path) as catmodel:
        output = catmodel("demo")
    assert "The data are simulated" in output
    assert "gcm-mw is the most common model" in output
    assert "Simulated data" in (tmp_path / "catmodel-demo/report.html").read_text(encoding="utf-8")


def test_a_second_run_from_a_read_only_install_compiles_nothing(scripts, home, tmp_path):
    fit = ["fit", write(tmp_path / "t.csv", SMALL), "--no-report", "--overwrite"]
    with read_only(scripts, home, tmp_path) as catmodel:
        catmodel(*fit)
        second = catmodel(*fit, "--jobs", "2")
    assert "[cache] data loaded" in second
    assert "saved" not in second


def test_serving_needs_only_its_extra_and_leads_to_a_report(scripts, home, tmp_path, wheel):
    serve = [scripts / "catmodel", "serve", "five-four", "--port", "0"]
    how = {"cwd": tmp_path, "env": ENVIRONMENT, "text": True}
    assert 'pip install ".[online]"' in subprocess.run(serve, capture_output=True, **how).stderr
    install = [*UV, "pip", "install", "--system-certs", "--python", scripts.parent, *CONSTRAINED]
    run(*install, f"{wheel}[online]", cwd=tmp_path)
    with subprocess.Popen(serve, stdout=subprocess.PIPE, **how) as server:
        try:
            said = server.stdout.readline() + server.stdout.readline()
            port = int(re.search(r"http://127.0.0.1:(\d+)/\?participant=001", said)[1])
            player = (ROOT / "catmodel/_experiment/browser/player").glob("*.*s")
            paths = ["/", *(f"/player/{file.name}" for file in player if file.suffix != ".ts")]
            assert {request(port, path)[0] for path in paths} == {200}
            Scripted(port, "P007").work(choose=lambda number, _: number // 3 % 2)
        finally:
            server.terminate()
        assert "Stopped" in server.stdout.read()
    with read_only(scripts, home, tmp_path) as catmodel:
        catmodel("fit", "data", "--models", "gcm-nw", "--jobs", "1")
    assert list(pd.read_csv(tmp_path / "results/fits.csv")["participant"]) == ["P007"]
    assert "P007" in (tmp_path / "results/report.html").read_text(encoding="utf-8")


def test_it_works_where_no_kernel_can_be_saved(scripts, tmp_path):
    table, out = write(tmp_path / "t.csv", SMALL), ["--out", "p.csv"]
    with read_only(scripts, table / "no home", tmp_path) as catmodel:
        # With a background, there are fewer kernels to compile.
        output = catmodel("predict", table, "--model", "gcm-nw", "--set", "background=0.2", *out)
    assert "[cache]" not in output  # numba neither found a kernel nor saved one
    expected = predict(table, "gcm-nw", fixed={"background": 0.2})["probability"].tolist()
    assert pd.read_csv(tmp_path / "p.csv")["probability"].tolist() == pytest.approx(expected)
    assert len(set(expected)) > 2
