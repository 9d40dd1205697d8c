"""A save replaces only catmodel's files. If it fails, the old or the new is left whole."""

import itertools
import os
import pickle
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import catmodel
from catmodel._engine import prepared as kept
from catmodel._io.saving import saving
from catmodel._report import rendering
from catmodel._report.replication import replicating
from catmodel._results.folder import load_study
from tests.failing_disk import failing, in_a_child, snapshot
from tests.helpers import ROOT, SMALL, refusal, write

pytestmark = [
    pytest.mark.usefixtures("in_tmp"),
    pytest.mark.skipif(os.name != "posix", reason="forks"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]
# Every fault at every step takes minutes: set EVERY_STEP=1 for that. Else the faults take turns.
FAULTS = ["kill", "error", "errors", "interrupt"]
STRIDE = 1 if os.environ.get("EVERY_STEP") else 2 * len(FAULTS)
RECORD = ".catmodel-report.json"
OUT, LAB = Path("lab/out"), Path("lab")
SAYS_NEW = ["holds the new", "was written", "the fits are saved"]
SAYS_OLD = ["Nothing was saved", "Nothing was changed", "are unchanged", "puts them back"]


def draw(names):
    """Stands in for the drawing, which takes seconds, and writes files as it does."""

    def render(*arguments):
        folder = arguments[-1]
        (folder / "figures").mkdir()
        for name in names:
            write(folder / "figures" / name, f"{name} among {names}")
        write(folder / "report.html", " ".join(f"figures/{name}" for name in names))

    return render


def drawing(monkeypatch, *names):
    for name in ("render_report", "render_study"):
        monkeypatch.setattr(rendering, name, draw(names))


def add_own_files():
    write(OUT / "notes.txt", "mine")
    write(OUT / "figures/poster.pdf", "mine")
    (OUT / "raw").symlink_to("../raw")
    (OUT / "manifest.json").chmod(0o600)
    OUT.chmod(0o700)


def first_fit(old, new, monkeypatch):
    return lambda: catmodel.save_results(new, OUT), lambda: catmodel.load_results(OUT)


def later_fit(old, new, monkeypatch):
    catmodel.save_results(old, OUT)
    add_own_files()
    return (
        lambda: catmodel.save_results(new, OUT, overwrite=True),
        lambda: catmodel.read_trials(OUT / "trials.csv"),
    )


def power_study(old, new, monkeypatch):
    power = load_study(ROOT / "tests/formats/v1/inference/power")
    catmodel.save_results(replace(power, power=power.power.head(1)), OUT)
    add_own_files()
    return lambda: catmodel.save_results(power, OUT, overwrite=True), lambda: load_study(OUT)


def report(old, new, monkeypatch):
    catmodel.save_results(old, OUT)
    add_own_files()
    return lambda: catmodel.write_report(OUT), lambda: catmodel.load_results(OUT)


def replication(old, new, monkeypatch):
    def save(runs, overwrite=True):
        claims = pd.DataFrame({"runs": [runs]}).head(0)
        replicating.write_folder(
            OUT, [], claims, claims, {"runs": runs, "seed": 0}, overwrite=overwrite
        )

    save(10)
    add_own_files()
    return lambda: save(20), lambda: catmodel.replicate(OUT)


def table(old, new, monkeypatch):
    catmodel.write_trials(old.trials, LAB / "t.csv")
    (LAB / "t.csv").chmod(0o600)
    return (
        lambda: catmodel.write_trials(new.trials, LAB / "t.csv", overwrite=True),
        lambda: catmodel.read_trials(LAB / "t.csv"),
    )


def one_file(old, new, monkeypatch):
    path = write(LAB / "d.toml", "mine")
    return (
        lambda: catmodel.new_design("shj", path, overwrite=True),
        lambda: catmodel.new_design("shj", path),
    )


@pytest.fixture(scope="module")
def old_and_new(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "t.csv"
    old = catmodel.fit(write(path, SMALL), "guess", evidence="bic")
    write(path, SMALL.replace("red", "green"))
    new = catmodel.fit(path, "guess", free="bias", evidence="bic")
    return replace(old, held_out=old.scores), new  # a table that the new results lack


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    "case", [first_fit, later_fit, power_study, report, replication, table, one_file]
)
def test_a_failure_at_any_step(case, fault, old_and_new, monkeypatch, record_property):
    LAB.mkdir()
    drawing(monkeypatch, "both.csv", "old.pdf")
    save, next_command = case(*old_and_new, monkeypatch)
    drawing(monkeypatch, "both.csv", "new.pdf")
    shutil.copytree(LAB, "start", symlinks=True)
    before = snapshot(LAB)
    save()
    after = snapshot(LAB)
    assert before != after
    mine = [name for name in before if name.endswith(("notes.txt", "poster.pdf", "raw", "out"))]
    assert [after[name] for name in mine] == [before[name] for name in mine]
    assert not [name for name in after if "old.pdf" in name or "partial" in name]
    ours = ("report.html", "report.json", "both.csv", "new.pdf")
    ours += ("figures",) if case is first_fit else ()
    unreported = {name: entry for name, entry in after.items() if not name.endswith(ours)}

    outcomes = []
    for step in itertools.count(2 * FAULTS.index(fault) % STRIDE, STRIDE):
        shutil.rmtree(LAB)
        shutil.copytree("start", LAB, symlinks=True)
        reached, message = failing(save, step, fault)
        if not reached:
            break
        at_once = {name: entry for name, entry in snapshot(LAB).items() if "partial" not in name}
        if at_once != snapshot(LAB):
            with suppress(catmodel.InputError):
                next_command()
        left = snapshot(LAB)
        outcomes.append(left == before)
        if message is None:
            assert fault == "kill" and left in (before, after), step
            continue
        assert left == at_once or "puts them back" in message, step
        assert message.startswith(("InputError", "KeyboardInterrupt")) or not message
        says_new = not message or any(words in message for words in SAYS_NEW)
        assert says_new != any(words in message for words in SAYS_OLD), (step, message)
        expected = unreported if "report failed" in message else after if says_new else before
        assert contents(left) == contents(expected), (step, message)
    assert set(outcomes) == {True, False} or (STRIDE > 1 and outcomes)
    record_property("steps", len(outcomes))


def contents(entries):
    """A disk that refuses to set permissions does not fail a save."""
    return {name: content for name, (content, _) in entries.items()}


def test_a_kill_at_any_step_of_undoing_a_killed_save(old_and_new, monkeypatch, record_property):
    LAB.mkdir()
    drawing(monkeypatch, "both.csv")
    save, next_command = later_fit(*old_and_new, monkeypatch)
    before, rename = snapshot(LAB), Path.replace

    def die_at_the_last_move(path, target):
        return os._exit(1) if target.name == "manifest.json" else rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", die_at_the_last_move)
        assert failing(save, -1, "kill") == (False, None)
    shutil.copytree(LAB, "start", symlinks=True)
    for step in itertools.count(0, STRIDE):
        shutil.rmtree(LAB)
        shutil.copytree("start", LAB, symlinks=True)
        if not failing(next_command, step, "kill")[0]:
            break
        catmodel.load_results(OUT)
        assert snapshot(LAB) == before, step
    assert step > 40
    record_property("steps", step)


@pytest.fixture
def sketched(old_and_new, monkeypatch):
    """Small results, whose report is a quick sketch of a real one."""

    def render(results, studies, folder):
        (folder / "figures").mkdir()
        for name in ("curves.pdf", "curves.csv", "ranks.csv"):
            write(folder / "figures" / name, f"drawn {next(serial)}")
        captions = ["figures/curves.pdf and .csv", "figures/ranks.csv"]
        spans = "".join(f'<span class="files">({caption})</span>' for caption in captions)
        write(folder / "report.html", f'<section id="methods">{spans}')

    serial = itertools.count()
    monkeypatch.setattr(rendering, "render_report", render)
    return replace(old_and_new[0], held_out=pd.DataFrame())


@pytest.mark.parametrize("earlier", ["no report", "report", "no page", "no record"])
def test_users_files_among_the_figures_stay(sketched, in_tmp, earlier):
    catmodel.save_results(sketched, "out", report=earlier != "no report")
    if earlier in ("no page", "no record"):
        (in_tmp / "out" / ("report.html" if earlier == "no page" else RECORD)).unlink()
    figures = in_tmp / "out/figures"
    figures.mkdir(exist_ok=True)
    mine = dict.fromkeys(["poster.pdf", "methods.csv", "ranks.pdf"], b"mine")
    for name in mine:
        write(figures / name, "mine")
    catmodel.write_report("out")
    catmodel.save_results(sketched, "out", overwrite=True)
    assert len(files_in(figures)) == 6
    catmodel.save_results(sketched, "out", overwrite=True, report=False)
    assert files_in(figures) == mine
    assert not {"report.html", RECORD} & {path.name for path in figures.parent.iterdir()}


@pytest.mark.parametrize("has_report", [False, True])
@pytest.mark.parametrize("name", ["report.html", "figures/curves.pdf"])
def test_a_file_that_the_user_wrote_or_changed_is_not_replaced(sketched, in_tmp, name, has_report):
    catmodel.save_results(sketched, "out", report=has_report)
    (in_tmp / "out/figures").mkdir(exist_ok=True)
    mine = write(f"out/{name}", '<span class="files">mine' if has_report else "mine")
    before = mine.read_text()
    assert f"would replace {mine}," in refusal(catmodel.write_report, "out")
    assert str(mine) in refusal(catmodel.save_results, sketched, "out", overwrite=True)
    catmodel.save_results(sketched, "out", overwrite=True, report=False)
    assert str(mine) in refusal(catmodel.write_report, "out")
    assert mine.read_text() == before


def test_a_users_table_is_not_replaced_by_a_new_one_of_its_name(sketched):
    catmodel.save_results(sketched, "out", report=False)
    mine, further = write("out/held_out.csv", "mine"), replace(sketched, held_out=sketched.scores)
    assert str(mine) in refusal(catmodel.save_results, further, "out", report=False, overwrite=True)
    assert mine.read_text() == "mine"


def test_predictions_saved_in_pieces_are_the_table_saved_whole(study, in_tmp, monkeypatch):
    monkeypatch.setattr(kept, "_ROWS_AT_A_TIME", 500)
    results = catmodel.fit(study, evidence="bic")
    catmodel.save_results(results, "pieces", report=False)
    assert not isinstance(vars(results)["predictions"], pd.DataFrame)
    copied = pickle.loads(pickle.dumps(results))
    assert copied.predictions is copied.predictions
    catmodel.save_results(copied, "whole", report=False)
    assert files_in(in_tmp / "pieces") == files_in(in_tmp / "whole")


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_running_save_is_not_taken_for_a_killed_one(old_and_new):
    OUT.mkdir(parents=True)
    with saving(OUT, OUT, unchanged="", changed="") as staging:
        write(staging.draft(OUT / ".mine"), "slow")
        assert in_a_child(lambda: catmodel.save_results(old_and_new[0], OUT, report=False)) == ""
        staging.put_in_place(OUT / ".mine")
    assert (OUT / ".mine").read_text() == "slow"
