"""Opening a saved fit."""

from typing import Any

from pmemb import storage
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.counts.cells import Cells
from pmemb.counts.counting import Counting
from pmemb.counts.support import Support
from pmemb.errors import InputError
from pmemb.inference.bootstrap.fast import CorrectedSteps
from pmemb.inference.bootstrap.refits import Refits
from pmemb.inference.laplace.gaussian import Gaussian
from pmemb.inference.meanfield import MeanField
from pmemb.posterior.fit import Fit
from pmemb.posterior.protocol import Samples
from pmemb.variation.groups import Groups
from pmemb.variation.regression import Regression

_POSTERIORS: dict[str, Any] = {
    "Samples": Samples,
    "Gaussian": Gaussian,
    "MeanField": MeanField,
    "Refits": Refits,
    "CorrectedSteps": CorrectedSteps,
}


def load(path: storage.PathLike) -> Any:
    """Open what a fit's `save` wrote. The corpus is not needed.

    Parameters
    ----------
    path : path

    Returns
    -------
    Fit, Groups or Regression
    """
    record = storage.read(path)
    if record.get("kind") == "fit":
        return fit_from_record(record)
    if record.get("kind") == "groups":
        return Groups.from_record(record, fit_from_record(record["shared"]))
    if record.get("kind") == "regression":
        return Regression.from_record(record, fit_from_record(record["shared"]))
    raise InputError(f"{path} holds no fit. Give a file that Fit.save or 'pmemb fit' wrote.")


def fit_from_record(record: storage.Record) -> Fit:
    """The inverse of `Fit.to_record`."""
    rho, alpha, posterior = record["vectors"], record["context_vectors"], None
    if kind := record["posterior_kind"]:
        posterior = _POSTERIORS[kind].from_record(record["posterior"], rho, alpha)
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
        Support(**record["support"]) if record.get("support") else None,
    )
