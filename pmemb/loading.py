"""Opening a saved fit."""

from importlib import import_module
from typing import Any

from pmemb import storage
from pmemb.corpus.vocabulary import Vocabulary
from pmemb.errors import InputError
from pmemb.model.counts.cells import Cells
from pmemb.model.counts.support import Support
from pmemb.model.declaration import Description
from pmemb.model.priors.wordprior import WordPrior
from pmemb.queries.fit import Fit
from pmemb.queries.hyperparameters import Hyperparameters

# A query from the shell imports only what its file needs.
_POSTERIORS = {
    "Samples": "pmemb.queries.posterior",
    "Gaussian": "pmemb.inference.gaussian",
    "NormalPriorGaussian": "pmemb.inference.gaussian",
    "MeanField": "pmemb.inference.meanfield",
    "Replicated": "pmemb.inference.replicated",
}


def load(path: storage.PathLike, *, lazy: bool = False) -> Any:
    """Open what a fit's `save` wrote. The corpus is not needed.

    Parameters
    ----------
    path : path
    lazy : bool, default False
        Keep the file open, and read a bootstrap's replicates only for the words that queries name.
        Damage to the replicates then shows at such a query.

    Returns
    -------
    Fit, Groups or Regression
    """
    record, version = storage.read_with_version(path, lazy)
    if record.get("kind") not in ("fit", "groups", "regression"):
        raise InputError(f"{path} holds no fit. Give a file that Fit.save or 'pmemb fit' wrote.")
    if version < storage.FORMAT_VERSION:
        from pmemb.migration import upgraded

        record = upgraded(record, version)
    if record["kind"] == "fit":
        return fit_from_record(record)

    from pmemb.regression.answers.groups import Groups
    from pmemb.regression.answers.regression import Regression
    from pmemb.regression.estimator.estimator import Estimator

    estimator = Estimator.from_record(record, fit_from_record(record["shared"]))
    return Groups(estimator) if record["kind"] == "groups" else Regression(estimator)


def fit_from_record(record: storage.Record) -> Fit:
    """The inverse of `Fit.to_record`."""
    rho, alpha, approximation = record["estimate"]["rho"], record["estimate"]["alpha"], None
    if kind := record["approximation_kind"]:
        posterior = getattr(import_module(_POSTERIORS[kind]), kind)
        approximation = posterior.from_record(record["approximation"], rho, alpha)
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
