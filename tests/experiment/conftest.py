import shutil
from importlib.util import find_spec

import pytest

from tests.desk import Desk


@pytest.fixture(scope="session")
def _desk(tmp_path_factory):
    if not (find_spec("psychopy") and shutil.which("Xvfb")):
        pytest.skip("needs PsychoPy (Python 3.11 or 3.12) and Xvfb")
    desk = Desk(tmp_path_factory.mktemp("desk"))
    yield desk
    desk.close()


@pytest.fixture
def desk(_desk, in_tmp):
    yield _desk
    _desk.stop_programs()
