"""The works that a page cites, and how to cite catmodel."""

from functools import cache
from importlib.resources import files

from catmodel._compare.verdict import TWINS
from catmodel._results.manifest import Manifest
from catmodel._words import listing

# The built-in models that come from no paper.
CATMODELS_OWN = ("gcm-ew", "rule", "rule-exemplar")


@cache
def bibliography() -> dict[str, list[str]]:
    """By key, a work's reference and then any other words that stand for it."""
    text = files(__package__).joinpath("references.txt").read_text("utf-8")
    lines = [line.split(" | ") for line in text.splitlines() if line and not line.startswith("#")]
    return {key: rest for key, *rest in lines}


class Citations:
    """The works that a page has cited so far."""

    def __init__(self) -> None:
        self._references: dict[str, list[str]] = {}

    def __call__(self, key: str) -> str:
        """Note a work, and give its key, which is the words that cite it."""
        reference = bibliography()[key][0]
        self._references[reference] = reference.split("*")
        return key

    def quoting(self, stored: str) -> str:
        """Note the works that stored text names, such as a model's description, and give it."""
        for key in _works_in(stored):
            self(key)
        return stored

    def crediting(self, credit: str) -> str:
        """A data set that has no paper is listed by its credit."""
        if not _works_in(credit):
            self._references[credit] = [credit]
        return self.quoting(credit)

    def references(self) -> list[list[str]]:
        """In alphabetical order, each in parts that are upright and italic in turn."""
        return [parts for _, parts in sorted(self._references.items())]


def _works_in(stored: str) -> list[str]:
    # Aha and McNulty's (1989) is then written as its key is.
    text = stored.replace(" and ", " & ").replace("'s (", " (").replace(" (", ", ")
    return [
        key
        for key, (_, *phrases) in bibliography().items()
        if key in text or any(phrase in stored for phrase in phrases)
    ]


def how_to_cite(manifest: Manifest) -> list[str]:
    """It agrees with CITATION.cff."""
    text = "Please cite the papers of the models and data, which are in the references, and this:"
    reference = (
        "The catmodel developers. catmodel: Run category-learning experiments, and fit and compare "
        f"models of them (Version {manifest.versions['catmodel']}) [Computer software]."
    )
    models = dict.fromkeys(entry.model for entry in manifest.plan.models)
    notes = []
    if ours := [name for name in models if name in CATMODELS_OWN]:
        noun = "models" if ours[1:] else "model"
        notes.append(f"Cite catmodel for its own {noun} {listing(ours)}, taken from no paper.")
    if papers := [name for name in models if name in ("gcm-nw", *TWINS)]:
        notes.append(f"The free parameters of {listing(papers)} are catmodel's own additions.")
    return [text, reference, *notes]
