import gc
import os
import shutil
import signal
import subprocess

import pytest
from hypothesis import HealthCheck, Phase, settings

import catmodel
from tests.helpers import LEARNER, ROOT, SHARED_DATA

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    phases=[Phase.explicit, Phase.generate],  # shrinking a table takes minutes
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and would hand that down to the programs under test.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Started first, so that no core is left alone with one at the end. Sessions run in real time, and
# check.py has other work for the cores while they wait.
LONGEST_FIRST = [
    "experiment/lab/",
    "experiment/browser/",
    "test_install.py",
    "results/test_saves.py",  # which forks, and that is quicker while a process is small
    "report/replication/test_replicate.py",
    "test_docs.py",
    "models/",
    "engine/",
    "planning/",
    "estimate/",
    "cli/",
    "report/",
]


def pytest_collection_modifyitems(items):
    def place(item):
        starts = (item.nodeid.startswith(f"tests/{it}") for it in LONGEST_FIRST)
        return [*starts, True].index(True)

    items.sort(key=place)


def pytest_collection_finish():
    # Or else much time goes on searching the libraries' own objects for garbage.
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="count a skipped test as failed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--fail-on-skip"):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    """Only a power cut could tell, and each of the many waits takes milliseconds."""
    monkeypatch.setattr(os, "fsync", os.fstat)


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def study():
    """Four simulated gcm-mw learners on `overlap`."""
    return catmodel.simulate("overlap", "gcm-mw", participants=4, fixed=LEARNER)


@pytest.fixture(scope="session")
def results(study):
    return catmodel.fit(study)


@pytest.fixture
def brief_checks(monkeypatch):
    """For fits with jobs=1 whose predictive checks are never looked at."""
    monkeypatch.setattr("catmodel._estimate.checks.N_SIMULATIONS", 4)


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def in_case(in_tmp):
    """Copies the made-up files of a folder of tests/cases into the working folder."""
    return lambda name: shutil.copytree(ROOT / "tests" / "cases" / name, in_tmp, dirs_exist_ok=True)


@pytest.fixture(scope="session")
def spreadsheet(tmp_path_factory):
    """Opens CSV files in LibreOffice and saves them again."""
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not on the PATH")
    profile = tmp_path_factory.mktemp("office").as_uri()

    # Commas, double quotes, UTF-8, from line 1, US English; formulas are run.
    as_csv = ["--infilter=CSV:44,34,76,1,,1033,false,true,false,false,false,-1,true"]

    def save_as(kind, files, folder, opening=as_csv):
        command = ["soffice", f"-env:UserInstallation={profile}", "--headless", *opening]
        subprocess.run([*command, "--convert-to", kind, "--outdir", folder, *files], check=True)

    return save_as


@pytest.fixture(scope="module")
def browser():
    from tests.check import BROWSERS
    from tests.online.browsing import chromium

    if not any(map(shutil.which, BROWSERS)):
        pytest.skip("Chromium is not on the PATH")
    with chromium() as instance:
        yield instance
