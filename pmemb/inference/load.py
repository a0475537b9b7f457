"""Opening a saved fit."""

from importlib import import_module
from typing import Any

from pmemb import storage
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.counts.cells import Cells
from pmemb.counts.counting import Counting
from pmemb.errors import InputError
from pmemb.posterior.fit import Fit

# A file can name only these classes, each imported when it is needed.
_POSTERIORS = {
    "Samples": "pmemb.posterior.protocol",
    "Gaussian": "pmemb.inference.gaussian",
    "MeanField": "pmemb.inference.meanfield",
    "Refits": "pmemb.inference.refits",
}


def load(path: storage.PathLike) -> Any:
    """Open what `Fit.save` or `Groups.save` wrote. The corpus is not needed.

    Parameters
    ----------
    path : path

    Returns
    -------
    Fit or Groups
    """
    record = storage.read(path)
    if record.get("kind") == "fit":
        return fit_from_record(record)
    if record.get("kind") == "groups":
        return import_module("pmemb.analysis.groups").Groups._from_record(record)
    raise InputError(f"{path} holds no fit. Give a file that Fit.save or 'pmemb fit' wrote.")


def fit_from_record(record: storage.Record) -> Fit:
    """The inverse of `Fit._to_record`."""
    rho, alpha, posterior = record["vectors"], record["context_vectors"], None
    if kind := record["posterior_kind"]:
        posterior_class = getattr(import_module(_POSTERIORS[kind]), kind)
        posterior = posterior_class.from_record(record["posterior"], rho, alpha)
    return Fit(
        Vocabulary.from_record(record["vocabulary"]),
        rho,
        alpha,
        record["diagnostics"],
        record["prior_scale"],
        record["counting"] and Counting(**record["counting"]),
        record["anchors"],
        record["observed"] and Cells.from_record(record["observed"]),
        posterior,
    )
