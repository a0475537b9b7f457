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
from pmemb.inference.laplace.joint import JointGaussian
from pmemb.inference.laplace.whole import WholeDraws
from pmemb.inference.meanfield import MeanField
from pmemb.model.description import Description
from pmemb.model.priors.normal import Normal
from pmemb.model.wordprior import WordPrior
from pmemb.posterior.fit import Fit
from pmemb.posterior.hyperparameters import Hyperparameters
from pmemb.posterior.protocol import Samples
from pmemb.variation.groups import Groups
from pmemb.variation.regression import Regression

_POSTERIORS: dict[str, Any] = {
    "Samples": Samples,
    "Gaussian": Gaussian,
    "JointGaussian": JointGaussian,
    "WholeDraws": WholeDraws,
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
    if "estimate" not in record:
        record = _from_format_1(record)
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
        Support(**record["support"]) if record.get("support") else None,
    )


def _from_format_1(old: storage.Record) -> storage.Record:
    """Format 1 had only the default prior, and no description."""
    core, dim = old["context_vectors"].shape
    description = Description(
        dim,
        old["prior_scale"],
        "none" if old["anchors"] is None else "triangular",
        core,
        "binomial" if old["observed"] else "kernel",
        old["counting"] and Counting(**old["counting"]),
        Normal(),
    )
    return old | {
        "estimate": {"rho": old["vectors"], "alpha": old["context_vectors"]},
        "description": description.to_record(),
        "word_prior": WordPrior.spherical(old["prior_scale"], dim).to_record(),
        "approximation": old["posterior"],
        "approximation_kind": old["posterior_kind"],
        "hyperparameters": Hyperparameters().to_record(),
    }
