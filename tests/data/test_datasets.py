import hashlib
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest

import catmodel
from catmodel._data.datasets.catalogue import DATASETS, Dataset
from tests.helpers import command_in_process, refusal, write

# Made-up rows in the layout of the Seitz files.
MADE_UP = (
    "subj,phase,trial,stim,f1,f2,c,resp,rt\ns1,learn,1,L1,0,1,0,1,0.5\ns1,learn,2,L2,1,0,1,1,0.7\n"
)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A loopback server for a folder whose study1.csv passes as seitz-1, and its log."""
    folder = tmp_path / "served"
    folder.mkdir()
    write(folder / "study1.csv", MADE_UP)
    checksums = {"study1.csv": hashlib.sha256(MADE_UP.encode()).hexdigest()}
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setattr(Dataset, "checksums", checksums)
    monkeypatch.setattr(Dataset, "url", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setenv("CATMODEL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield folder, requests
    server.shutdown()
    server.server_close()


def test_a_data_set_is_downloaded_once_and_then_cached(served):
    folder, requests = served
    first, second = catmodel.load_dataset("seitz-1"), catmodel.load_dataset("seitz-1")
    assert requests == ["/study1.csv"]
    pd.testing.assert_frame_equal(first.frame, second.frame)
    pd.testing.assert_frame_equal(
        first.frame, catmodel.load_dataset("seitz-1", source=folder).frame
    )
    assert first.citations[0].startswith("Seitz, Jarecki and Rieskamp")


def test_a_damaged_cache_is_downloaded_again(served, tmp_path):
    catmodel.load_dataset("seitz-1")
    write(tmp_path / "cache/seitz-1/study1.csv", "damaged")
    assert len(catmodel.load_dataset("seitz-1").frame) == 2
    assert len(served[1]) == 2


def test_a_file_with_another_checksum_is_refused_and_not_cached(served, tmp_path):
    folder, _ = served
    write(folder / "study1.csv", MADE_UP.replace("0.7", "0.8"))
    assert "wrong checksum" in refusal(catmodel.load_dataset, "seitz-1")
    assert not list((tmp_path / "cache").rglob("*.csv"))
    assert "checksum differs" in refusal(catmodel.load_dataset, "seitz-1", source=folder)


def test_a_missing_file_is_named(served):
    folder, _ = served
    (folder / "study1.csv").unlink()
    assert "404" in refusal(catmodel.load_dataset, "seitz-1")
    assert "has no file study1.csv" in refusal(catmodel.load_dataset, "seitz-1", source=folder)


def test_without_a_network_the_message_names_source(tmp_path, monkeypatch):
    monkeypatch.setenv("CATMODEL_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
        done = command_in_process(
            "datasets", "aliens", "--source", url, "--out", tmp_path / "a.csv"
        )
    assert done.returncode == 2
    assert "no network connection" in done.stderr
    assert "--source" in done.stderr


def test_downloads_are_pinned_to_a_commit():
    assert DATASETS["aliens"].url == (
        "https://raw.githubusercontent.com/fusaroli/AlienCategorization/"
        "607dd9090b4e13764232d3da765107a3e79e0546/data/"
    )
    assert "Did you mean 'aliens'?" in refusal(catmodel.load_dataset, "alien")


@pytest.mark.parametrize(
    ("name", "folder", "people", "runs", "rows", "with_feedback"),
    [
        ("aliens", "aliens", 52, 156, 52 * 3 * 104 * 2, 52 * 3 * 96 * 2),
        ("region-attention", "region_attention", 180, 180, 42_366, 33_726),
        ("seitz-1", "seitz", 43, 43, 22_340, 18_040),
        ("seitz-2", "seitz", 43, 43, 35_752, 31_796),
        ("shj-1994", "shj_nosofsky1994", 120, 240, 96_000 - 67_960, 96_000 - 67_960),
    ],
)
def test_each_data_set_has_its_published_size(
    shared_data, name, folder, people, runs, rows, with_feedback
):
    table = catmodel.load_dataset(name, source=shared_data / folder)
    frame = table.frame
    assert frame["participant"].nunique() == people
    assert len(frame.groupby(["participant", "problem"])) == runs
    assert (len(frame), frame["feedback"].sum()) == (rows, with_feedback)
    assert name == "shj-1994" or 0.5 < frame["rt"].median() < 5
    assert table.warnings == ()


def test_the_1994_trials_give_the_published_curves_and_types(shared_data):
    folder = shared_data / "shj_nosofsky1994"
    frame = catmodel.load_dataset("shj-1994", source=folder).frame
    errors = (
        (frame["response"] != frame["category"]).groupby([frame["problem"], frame["block"]]).sum()
    )
    for row in pd.read_csv(folder / "nosof94.csv").itertuples():
        rate = errors.get((str(row.type), str(row.block)), 0) / (40 * 16)
        assert rate == pytest.approx(row.error, abs=0.001)
    one, two = (frame[frame["condition"] == it] for it in ["type I", "type II"])
    assert ((one["category"] == "1") == one["attr_d1"]).all()
    assert ((two["category"] == "1") == (two["attr_d1"] == two["attr_d2"])).all()
