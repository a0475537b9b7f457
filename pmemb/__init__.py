"""Honest error bars on word embeddings.

Names are imported on first use, so that ``pmemb --help`` and queries on a saved fit do not wait
for PyMC.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "PmembError": "errors",
    "PmembWarning": "errors",
    "Corpus": "corpus.corpus",
    "read_corpus": "corpus.read",
    "PairCounts": "counts.pairs",
    "count_pairs": "counts.counting",
    "SGNS": "model.sgns",
    "sgns_likelihood": "model.blocks",
    "triangular_embedding": "model.blocks",
    "Fit": "posterior.fit",
    "table": "posterior.results",
    "fit_map": "inference.map",
    "fit_laplace": "inference.laplace",
    "fit_advi": "inference.advi",
    "fit_nuts": "inference.nuts",
    "fit_bootstrap": "inference.bootstrap",
    "fit_groups": "analysis.groups",
    "Groups": "analysis.groups",
    "check_calibration": "analysis.calibration",
    "compare_models": "analysis.comparison",
    "simulate": "analysis.simulation",
    "cooccurrence_divergence": "analysis.simulation",
    "load": "inference.load",
}
_MODULES = ["plots", "stability"]

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"pmemb.{name}")
    if name in _HOMES:
        return getattr(import_module(f"pmemb.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'pmemb' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
