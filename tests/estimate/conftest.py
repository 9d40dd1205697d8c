import pandas as pd
import pytest


@pytest.fixture
def without_checks(monkeypatch):
    """Skips the predictive checks, which are nearly half the time of a small fit."""
    monkeypatch.setattr("catmodel._estimate.analysis.points_of", lambda *_: None)
    monkeypatch.setattr("catmodel._estimate.analysis.predictive_checks", lambda *_: pd.DataFrame())
