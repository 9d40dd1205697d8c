import linecache
import pickle
import runpy
import shutil
import signal
import sqlite3
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import catmodel
from catmodel._engine.definition import find_model
from catmodel._estimate.problem import Estimate, Fit
from catmodel._jobs import workers
from catmodel._jobs.checkpoint import discard, fingerprint, pack, software, unpack
from catmodel._jobs.watching import stop_on_request
from catmodel._jobs.workers import Computing
from tests.helpers import refusal, write
from tests.long_jobs import N_PEOPLE, WITNESS, assert_same, forget, people_seen, set_up

EVERYONE = set(range(N_PEOPLE))


@pytest.fixture
def fitted_anew(in_tmp):
    """Fits with one checkpoint, and returns the people who were not found in it."""
    table, witness = set_up(in_tmp)

    def fit(table=table, **keywords):
        forget(in_tmp)
        catmodel.fit(table, witness, evidence="bic", jobs=1, checkpoint="kept", **keywords)
        return people_seen(in_tmp)

    return fit


def test_saved_fits_are_the_same_fits(study, results, tmp_path):
    steps = []
    catmodel.fit(study, checkpoint=tmp_path / "kept")
    again = catmodel.fit(study, checkpoint=tmp_path / "kept", progress=lambda *it: steps.append(it))
    assert steps[0][0] == 12 and steps[-1][0] == steps[-1][1]
    assert_same(again, results)


def test_a_job_that_is_stopped_within_the_evidence_goes_on_from_there(in_tmp, caplog):
    def stop_halfway(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    table, witness = set_up(in_tmp)
    with pytest.raises(KeyboardInterrupt):
        catmodel.fit(table, witness, jobs=1, checkpoint="kept", progress=stop_halfway)
    caplog.set_level("INFO", "catmodel")
    resumed = catmodel.fit(table, witness, jobs=1, checkpoint="kept")
    assert caplog.text.count("Resuming") == 1
    assert_same(resumed, catmodel.fit(table, witness, jobs=1))
    forget(in_tmp)
    catmodel.fit(table, witness, jobs=1, checkpoint="kept")
    assert not people_seen(in_tmp)


def test_only_the_same_job_resumes_and_another_destroys_nothing(fitted_anew, monkeypatch):
    assert fitted_anew() == EVERYONE
    assert fitted_anew() == set()
    assert fitted_anew(fixed={"lean": 0.01}) == EVERYONE
    assert fitted_anew(by="all") == EVERYONE
    one_response_changed = Path("people.csv").read_text().replace("A,B", "A,A", 1)
    assert fitted_anew(write("other.csv", one_response_changed)) == EVERYONE
    assert fitted_anew() == set()
    write("witness.py", WITNESS.replace("1 - self.lean", "1.0 - self.lean"))
    assert fitted_anew() == EVERYONE
    monkeypatch.setattr(workers, "software", lambda: software() | {"catmodel": "newer"})
    assert fitted_anew() == EVERYONE


def test_each_step_of_a_job_has_its_own_results(tmp_path):
    calls = [(number, 3) for number in range(2000)]
    for jobs in [2, 1]:
        with Computing(jobs, None, tmp_path / "kept").start() as pool:
            for function, some in [(pow, calls), (pow, calls[::-1]), (divmod, calls), (pow, [])]:
                assert list(pool.map(function, some, effort=1)) == [function(*it) for it in some]


def test_a_write_cut_short_loses_only_itself(tmp_path):
    calls, steps = [(b"x", size) for size in range(3000, 3010)], []
    with Computing(1, None, tmp_path / "kept").start() as pool:
        expected = list(pool.map(bytes.__mul__, calls, effort=1))
        log = (tmp_path / "kept-wal").read_bytes()
        shutil.copy(tmp_path / "kept", tmp_path / "as-killed")
    for length in [*range(0, len(log), 4999), len(log) - 1]:
        shutil.copy(tmp_path / "as-killed", tmp_path / "cut")
        (tmp_path / "cut-wal").write_bytes(log[:length])
        steps.clear()
        with Computing(1, None, tmp_path / "cut", lambda *it: steps.append(it)).start() as pool:
            assert list(pool.map(bytes.__mul__, calls, effort=1)) == expected
    assert steps == [(9, 10), (10, 10)]


@pytest.mark.parametrize("content", ["x", "my notes\n" * 500, None])
def test_a_file_that_is_no_checkpoint_is_left_alone(fitted_anew, content):
    if content:
        write("kept", content)
    else:
        with closing(sqlite3.connect("kept")) as database:
            database.execute("CREATE TABLE done (step, number, result)")
    before = Path("kept").read_bytes()
    assert "kept is not a checkpoint" in refusal(fitted_anew)
    discard(Path("kept"))
    assert Path("kept").read_bytes() == before


def test_a_folder_is_no_checkpoint(fitted_anew):
    Path("kept").mkdir()
    assert "kept cannot be written" in refusal(fitted_anew)


def test_a_checkpoint_serves_one_job_at_a_time(fitted_anew):
    fitted_anew()
    with Computing(1, None, "kept").start():
        assert "Another command is using kept" in refusal(fitted_anew)
        discard(Path("kept"))
    assert fitted_anew() == set()


def test_loading_calls_nothing(fitted_anew):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (Path("touched"),)

    fitted_anew()
    with closing(sqlite3.connect("kept")) as database, database:
        database.execute("UPDATE done SET result = ?", [pickle.dumps(Toucher())])
    assert "is damaged" in refusal(fitted_anew)
    assert not Path("touched").exists()


def test_results_keep_their_types():
    estimate = Estimate("scale", "", "", "", np.float64(0.1), "")
    result = [Fit("ok", np.int64(1), [estimate], point=np.eye(2)), {(1, 2): np.True_}]
    assert repr(unpack(pack(result))) == repr(result)
    with pytest.raises(TypeError, match="cannot hold a"):
        pack(Path())


@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats()
        | st.text()
        | st.binary()
        | arrays(
            st.sampled_from(["?", "i1", "i8", "f8", "U3"]), array_shapes(min_dims=0, min_side=0)
        ),
        lambda inner: (
            st.lists(inner)
            | st.tuples(inner, inner)
            | st.dictionaries(st.text() | st.integers(), inner)
        ),
    )
)
def test_any_plain_result_reads_back(result):
    assert repr(unpack(pack(result))) == repr(result)


# A job never gets another's results, whatever a user's model leans on.
MODEL = """\
import dataclasses, pathlib, typing
import numpy as np
import catmodel
import near

@dataclasses.dataclass
class Memory:
    items: list = dataclasses.field(default_factory=list)

class Pair(typing.NamedTuple):
    low: float = 0.5

class Lean(catmodel.Model):
    table = "by_class.txt"

    def predict(self, trial):
        from late import lean
        first = np.loadtxt(pathlib.Path(__file__).parent / "beside.txt") + np.loadtxt(self.table)
        first += near.lean() + lean() + Pair().low + len(Memory().items)
        return [first, 1 - first]
"""
FILES = {
    "own/model.py": MODEL,
    "own/near.py": "import far\ndef lean(): return far.LEAN",
    "own/far.py": "LEAN = 0.5",
    "own/late.py": "def lean(): return 0.5",
    "own/beside.txt": "0.5",
    "by_class.txt": "0.5",
}


@pytest.fixture
def in_a_new_process(in_tmp, monkeypatch):
    (in_tmp / "own").mkdir()
    monkeypatch.syspath_prepend(in_tmp / "own")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, text in FILES.items():
        write(name, text)

    def describe():
        found = fingerprint(find_model("own/model.py:Lean"))
        for module in ("near", "far", "late"):
            del sys.modules[module]
        return found

    return describe


@pytest.mark.parametrize("name", [name for name, text in FILES.items() if "0.5" in text])
def test_a_change_to_any_file_that_a_model_uses_makes_another_job(in_a_new_process, name):
    before = in_a_new_process()
    assert in_a_new_process() == before
    write(name, FILES[name].replace("0.5", "0.6"))
    assert in_a_new_process() != before


def test_code_that_is_older_than_its_file_is_not_taken_for_it(in_tmp, caplog):
    stale = runpy.run_path(str(write("lean.py", "def lean(): return 0.5")))["lean"]
    fresh = runpy.run_path(str(write("lean.py", "def lean(): return 0.6")))["lean"]
    assert fingerprint(stale) != fingerprint(fresh) == fingerprint(fresh)
    assert "lean.py was changed after Python loaded it" in caplog.text


def test_a_notebooks_cell_counts_as_source_and_bare_text_does_not(monkeypatch, caplog):
    def lean(towards, cell):
        text = f"class Lean(Model):\n def predict(self, _): return [{towards}, 1 - {towards}]"
        monkeypatch.setitem(linecache.cache, cell, (len(text), None, text.splitlines(True), cell))
        names = {"Model": catmodel.Model, "__name__": "notebook"}
        exec(compile(text, cell, "exec"), names)
        return fingerprint(find_model(names["Lean"]))

    assert lean(0.2, "<cell 1>") == lean(0.2, "<cell 7>") != lean(0.3, "<cell 1>")
    assert not caplog.text
    assert lean(0.2, "<string>") != lean(0.2, "<string>")
    assert "nor resumed (Lean.predict has no source file)" in caplog.text


def test_the_same_text_with_other_values_is_another_model():
    def made(held):
        class Made(catmodel.Model):
            @property
            def given(self):
                return held

        return find_model(Made)

    assert fingerprint(made(1)) == fingerprint(made(1)) != fingerprint(made(2))
    one, other = made(lambda: 1), made(lambda: 2)
    assert fingerprint(one) != fingerprint(other)
    beyond_description = made(threading.Lock())
    assert fingerprint(beyond_description) != fingerprint(beyond_description)


def test_an_interrupt_that_is_swallowed_comes_again():
    with pytest.raises(KeyboardInterrupt), stop_on_request():
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        for _ in range(1000):
            time.sleep(0.02)
        pytest.fail("It went on.")
