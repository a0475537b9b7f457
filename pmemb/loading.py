"""Opening a saved fit."""

from typing import Any

from pmemb import storage
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.counts.cells import Cells
from pmemb.counts.support import Support
from pmemb.errors import InputError
from pmemb.inference.bootstrap.replicated import Replicated
from pmemb.inference.laplace.gaussian import Gaussian
from pmemb.inference.laplace.normal import NormalPriorGaussian
from pmemb.inference.meanfield import MeanField
from pmemb.migration import upgraded
from pmemb.model.description import Description
from pmemb.model.wordprior import WordPrior
from pmemb.posterior.base import Samples
from pmemb.posterior.fit import Fit
from pmemb.posterior.hyperparameters import Hyperparameters
from pmemb.variation.answers.groups import Groups
from pmemb.variation.answers.regression import Regression
from pmemb.variation.estimator.words import Estimator

_POSTERIORS: dict[str, Any] = {
    kind.__name__: kind for kind in (Samples, Gaussian, NormalPriorGaussian, MeanField, Replicated)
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
    record, version = storage.read_with_version(path)
    if record.get("kind") not in ("fit", "groups", "regression"):
        raise InputError(f"{path} holds no fit. Give a file that Fit.save or 'pmemb fit' wrote.")
    record = upgraded(record, version)
    if record["kind"] == "fit":
        return fit_from_record(record)
    estimator = Estimator.from_record(record, fit_from_record(record["shared"]))
    return Groups(estimator) if record["kind"] == "groups" else Regression(estimator)


def fit_from_record(record: storage.Record) -> Fit:
    """The inverse of `Fit.to_record`."""
    rho, alpha, approximation = record["estimate"]["rho"], record["estimate"]["alpha"], None
    if kind := record["approximation_kind"]:
        approximation = _POSTERIORS[kind].from_record(record["approximation"], rho, alpha)
    return Fit(
        Vocabulary.from_record(record["vocabulary"]),
        rho,
        alpha,
        record["diagnostics"],
        Description.from_record(record["description"]),
        WordPrior(**record["word_prior"]),
        record["anchors"],
        record["observed"] and Cells.from_record(record["observed"]),
        approximation,
        Hyperparameters.from_record(record["hyperparameters"]),
        record["support"] and Support(**record["support"]),
        record["adjusted"],
    )
