"""Simulate, fit and compare models of human category learning.

The names in `__all__` are the public surface. Everything under a leading underscore is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from catmodel._comparison.comparing import Comparison, compare
    from catmodel._datasets.fetching import load_dataset
    from catmodel._demo import demo
    from catmodel._designs.copying import new_design
    from catmodel._errors import InputError
    from catmodel._estimators.gcm import GCMMWClassifier, GCMSWClassifier
    from catmodel._estimators.knn import KNNClassifier
    from catmodel._importing.account import Imported
    from catmodel._importing.drafting import draft_map
    from catmodel._importing.importing import import_trials
    from catmodel._inference.study import fit
    from catmodel._lab.running import Session, run_session
    from catmodel._models.own import Model, Parameter
    from catmodel._planning.powering import power
    from catmodel._planning.recovering import recover
    from catmodel._replication.replicating import Replication, replicate
    from catmodel._report.saving import save_results, write_report
    from catmodel._results.folder import load_results
    from catmodel._results.results import Results
    from catmodel._results.studies import Power, Recovery
    from catmodel._screens.previewing import Preview, preview
    from catmodel._sessions.listing import SessionList, list_sessions
    from catmodel._simulation.checking import check_model
    from catmodel._simulation.predicting import predict
    from catmodel._simulation.simulating import simulate
    from catmodel._trials.reading import read_trials
    from catmodel._trials.table import TrialTable
    from catmodel._trials.writing import write_trials

__all__ = [
    "Comparison",
    "GCMMWClassifier",
    "GCMSWClassifier",
    "Imported",
    "InputError",
    "KNNClassifier",
    "Model",
    "Parameter",
    "Power",
    "Preview",
    "Recovery",
    "Replication",
    "Results",
    "Session",
    "SessionList",
    "TrialTable",
    "check_model",
    "compare",
    "demo",
    "draft_map",
    "fit",
    "import_trials",
    "list_sessions",
    "load_dataset",
    "load_results",
    "new_design",
    "power",
    "predict",
    "preview",
    "read_trials",
    "recover",
    "replicate",
    "run_session",
    "save_results",
    "simulate",
    "write_report",
    "write_trials",
]

# Imported on first use, so that `catmodel --help` does not wait for numba, pandas or matplotlib.
_HOMES = {
    "Comparison": "_comparison.comparing",
    "GCMMWClassifier": "_estimators.gcm",
    "GCMSWClassifier": "_estimators.gcm",
    "Imported": "_importing.account",
    "InputError": "_errors",
    "KNNClassifier": "_estimators.knn",
    "Model": "_models.own",
    "Parameter": "_models.own",
    "Power": "_results.studies",
    "Preview": "_screens.previewing",
    "Recovery": "_results.studies",
    "Replication": "_replication.replicating",
    "Results": "_results.results",
    "Session": "_lab.running",
    "SessionList": "_sessions.listing",
    "TrialTable": "_trials.table",
    "check_model": "_simulation.checking",
    "compare": "_comparison.comparing",
    "demo": "_demo",
    "draft_map": "_importing.drafting",
    "fit": "_inference.study",
    "import_trials": "_importing.importing",
    "list_sessions": "_sessions.listing",
    "load_dataset": "_datasets.fetching",
    "load_results": "_results.folder",
    "new_design": "_designs.copying",
    "power": "_planning.powering",
    "predict": "_simulation.predicting",
    "preview": "_screens.previewing",
    "read_trials": "_trials.reading",
    "recover": "_planning.recovering",
    "replicate": "_replication.replicating",
    "run_session": "_lab.running",
    "save_results": "_report.saving",
    "simulate": "_simulation.simulating",
    "write_report": "_report.saving",
    "write_trials": "_trials.writing",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
