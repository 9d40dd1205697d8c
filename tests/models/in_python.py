"""The built-in models by name, uncompiled, for tests of a few trials that would wait for numba."""

from catmodel import models

CLASSES = [getattr(models, name) for name in models.__all__]
BUILT_IN = {it.__module__.rpartition(".")[2].replace("_", "-"): it for it in CLASSES}
IN_PYTHON = {
    name: type(it.__name__, (it,), {"compiled": False, "extensions": it.extensions})
    for name, it in BUILT_IN.items()
}
