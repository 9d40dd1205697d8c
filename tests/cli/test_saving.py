"""The commands in the folders that users really have."""

import os
import resource
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import catmodel
from tests.failing_disk import in_a_child, snapshot, without_privileges
from tests.helpers import SMALL, write

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
FIT = "fit t.csv --models guess --out lab/out"
OUT = Path("lab/out")


def main():
    runpy.run_module("catmodel", run_name="__main__")


@pytest.fixture
def run(monkeypatch, capfd):
    """Runs a command line in a forked process. Gives its exit status and standard error."""

    def run(line, child=in_a_child, before=lambda: None):
        monkeypatch.setattr(sys, "argv", ["catmodel", *line.split()])
        ending = child(lambda: (before(), main()))
        return ending.removeprefix("SystemExit: "), capfd.readouterr().err

    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as folder, monkeypatch.context() as patch:
        patch.chdir(folder)
        Path().chmod(0o755)
        OUT.mkdir(parents=True)
        write("t.csv", SMALL)
        yield run


def fit_once():
    catmodel.save_results(catmodel.fit("t.csv", "gcm-nw"), OUT, report=False)
    return snapshot("lab")


def test_when_every_fit_fails_so_does_the_command(run):
    hopeless = "--models gcm-nw --set background=0 --overwrite"
    write("bad.csv", SMALL.replace("red,,A", "red,C,C"))
    before = fit_once()
    status, said = run(f"fit bad.csv {hopeless} --out lab/out")
    assert status == "2"
    assert "Every fit failed. 1 fit of gcm-nw (007): failed: a response has probability 0" in said
    assert "lab/out still holds the earlier results" in said
    assert run(f"fit bad.csv {hopeless} --out lab/new")[0] == "2"
    failed = catmodel.fit("bad.csv", "gcm-nw", fixed={"background": 0})
    with pytest.raises(catmodel.InputError, match=r"Every fit failed\. Nothing was saved"):
        catmodel.save_results(failed, OUT, overwrite=True)
    assert snapshot("lab") == before


def test_a_disk_that_fills_during_the_report(run):
    def limit():
        sys.dont_write_bytecode = True  # or Python would leave modules' caches cut short
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    fit_once()
    status, said = run(f"{FIT} --overwrite", before=limit)
    assert status == "2"
    assert "the fits are saved in lab/out, in place of the earlier results" in said
    assert "catmodel report lab/out" in said
    assert list(catmodel.load_results(OUT).fits["model"]) == ["guess"]
    assert not [name for name in snapshot("lab") if "figures" in name or "checkpoint" in name]


def test_a_full_disk_under_the_compiled_code_stops_no_fit(tmp_path):
    script = (
        "import resource, signal, catmodel\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN)\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))\n"
        "print(catmodel.fit('t.csv', 'guess', jobs=1).fits['n_responses'].item())"
    )
    write(tmp_path / "t.csv", SMALL)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("3\n", "")
    assert list((tmp_path / "cache").rglob("*.nbi"))
    assert not list((tmp_path / "cache").rglob("*.nbc"))


@pytest.mark.parametrize("line", [f"{FIT} --overwrite", "report lab/out"])
def test_ctrl_c_during_the_report_says_what_the_folder_holds(run, monkeypatch, line):
    before = fit_once()
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: signal.raise_signal(signal.SIGTERM))
    status, said = run(line)
    assert status == "130"
    assert "still holds the earlier results" in said or "earlier report are unchanged" in said
    assert {key: entry for key, entry in snapshot("lab").items() if "check" not in key} == {
        key: entry for key, entry in before.items() if "check" not in key
    }


@pytest.fixture
def run_as_user(run):
    """With everything imported, since another user may not be able to read the code."""
    quick = ["fit t.csv --models guess --no-report", "recover", "power", "replicate", "demo"]
    for line in quick:
        sys.argv = [
            "catmodel",
            *line.split(),
            "--out",
            "warm",
            *(["x"] if line in quick[1:3] else []),
        ]
        with pytest.raises(SystemExit), pytest.MonkeyPatch.context() as patch:
            patch.setattr(signal, "signal", lambda *_: signal.SIG_DFL)
            main()
    return lambda line: run(line, without_privileges)


@pytest.mark.parametrize("out", ["lab/out", "lab/out/new"])
def test_a_read_only_folder_is_refused_before_any_work(run_as_user, capfd, out):
    OUT.chmod(0o555)
    for line in ["fit t.csv", "recover shj", "power shj", "replicate", "demo"]:
        capfd.readouterr()
        status, said = run_as_user(f"{line} --out {out}")
        assert status == "2"
        assert f"{out} cannot be written: Permission denied" in said
        assert "0 of" not in said


def test_a_writable_folder_in_a_read_only_parent(run_as_user):
    OUT.chmod(0o777)
    OUT.parent.chmod(0o555)
    for _ in range(2):
        status, said = run_as_user(f"{FIT} --no-report --overwrite")
        assert (status, "unsaved" in said) == ("0", False), said
    assert len(catmodel.load_results(OUT).fits) == 1
    assert not list(OUT.glob(".*"))


def test_a_folder_that_looks_empty_is_used_and_stays_the_same_folder(run):
    for name in [".DS_Store", "Thumbs.db"]:
        write(OUT / name, "the system's")
    OUT.chmod(0o700)
    before = OUT.stat()
    assert run(f"{FIT} --no-report")[0] == "0"
    (OUT / "input").symlink_to("../../t.csv")
    (OUT / "dangling").symlink_to("gone")
    Path("link").symlink_to(OUT)
    assert run("fit t.csv --models guess --out link --no-report --overwrite")[0] == "0"
    assert (OUT.stat().st_ino, OUT.stat().st_mode) == (before.st_ino, before.st_mode)
    assert [os.fspath((OUT / name).readlink()) for name in ("input", "dangling")] == [
        "../../t.csv",
        "gone",
    ]
    assert (OUT / ".DS_Store").read_text() == "the system's"
    assert Path("link").is_symlink()


def test_saves_side_by_side_lose_nothing(run):
    results = [catmodel.fit("t.csv", model) for model in ("guess", "gcm-nw")]
    catmodel.save_results(results[0], OUT, report=False)
    done = []

    def work(number):
        for turn in range(5):
            catmodel.write_trials(results[0].trials, f"lab/{number}-{turn}.csv")
            catmodel.save_results(results[number % 2], OUT, report=False, overwrite=True)
        done.append(number)

    threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(done) == 4
    assert len(catmodel.load_results(OUT).fits) == 1
    assert len(list(Path("lab").iterdir())) == 41
    assert not list(OUT.glob(".*"))


@pytest.mark.parametrize("turn", [0, 1])
def test_a_save_outlasts_another_that_tidies_its_new_folder_away(study, in_tmp, monkeypatch, turn):
    make, turns = Path.mkdir, iter(range(100))

    def mkdir(path, *arguments, **options):
        make(path, *arguments, **options)
        if "partial" in path.name and next(turns) == turn:
            path.rmdir()  # between mkdir's finding it there, and its checking that it is a folder
            raise FileExistsError(17, "File exists", str(path))

    monkeypatch.setattr(Path, "mkdir", mkdir)
    catmodel.write_trials(study, "saved.csv")
    assert catmodel.read_trials("saved.csv").frame.equals(study.frame)
