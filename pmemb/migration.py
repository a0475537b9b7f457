"""Bringing the records of earlier file formats up to today's."""

import numpy as np

from pmemb.corpus.copies import find_copies
from pmemb.model.counts.counting import Counting
from pmemb.model.declaration import Description
from pmemb.model.priors.prior import Normal
from pmemb.model.priors.wordprior import WordPrior
from pmemb.model.symmetry import Symmetries
from pmemb.queries.hyperparameters import Hyperparameters
from pmemb.queries.posterior import keyed_noise
from pmemb.regression.design.matrix import Design
from pmemb.storage import Record


def upgraded(record: Record, version: int) -> Record:
    """The record of a fit, of groups or of a regression, which was saved in this format."""
    steps = [_from_format_1, _from_format_2, _from_format_3]
    steps += [_from_format_4, _from_format_5, _from_format_6]
    for step in steps[version - 1 :]:
        record = step(record)
    return record


def _from_format_1(old: Record) -> Record:
    """It had only the default prior, and its groups weighed each context to its usual frequency."""
    if old["kind"] == "groups":
        starts = old["offsets"][:-1]
        return old | {
            "shared": _from_format_1(old["shared"]),
            "origins": np.column_stack([np.arange(len(starts)), starts]),
            "context_refits": np.empty(0),
            "moving": "all",
            "reweighted": True,
        }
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
    posterior = {k.replace("spreads", "sd"): v for k, v in (old["posterior"] or {}).items()}
    return old | {
        "estimate": {"rho": old["vectors"], "alpha": old["context_vectors"]},
        "description": description.to_record(),
        "word_prior": WordPrior.spherical(old["prior_scale"], dim).to_record(),
        "approximation": posterior,
        "approximation_kind": old["posterior_kind"],
        "hyperparameters": Hyperparameters().to_record(),
        "support": None,
    }


def _from_format_2(old: Record) -> Record:
    if old["kind"] != "fit":
        if old["kind"] == "groups":
            old["design"] = Design.of_groups(old["groups"], old["labels"]).to_record()
            old["scales"] = np.zeros(1)
        # Only a smooth has a learnt scale now.
        smooth = [any(f[1] == "smooth" for f in term) for term in old["design"]["terms"]]
        scales = np.where(smooth, old["scales"], old["shared"]["description"]["prior_scale"])
        background = "own" if old.get("reweighted") else "pooled"
        shared = _from_format_2(old["shared"])
        unit = {"name": shared["diagnostics"]["unit"], "codes": old["units"]}
        units = {"unit": unit, "tested_units": {}}
        return old | units | {"shared": shared, "scales": scales, "background": background}
    kind, posterior = old["approximation_kind"], old["approximation"]
    match kind:
        case "Samples":
            for name in posterior.pop("flags"):
                posterior["sample_stats"][name] = posterior["sample_stats"][name].astype(bool)
        case "Gaussian":
            kind, posterior["prior"] = "NormalPriorGaussian", old["word_prior"]
            precision = posterior.pop("precision")
            posterior["stretch_curvature"] = 0.0 if posterior["complete"] else 2 * precision
        case "JointGaussian":
            kind, posterior["probes"] = "Gaussian", posterior.pop("context_probes")
            posterior["coupled"] = np.flatnonzero(~posterior.pop("local"))
        case "WholeDraws":
            posterior["complete"] = not posterior["stretch_curvature"]
        case "Refits":
            for side, estimate in old["estimate"].items():
                steps = posterior.pop(f"{side}_refits") - estimate
                posterior |= {f"{side}_steps": steps, f"{side}_shifts": steps[:0]}
            kind = "Replicated"
        case "CorrectedSteps":
            kind = "Replicated"
    return old | {"approximation_kind": kind}


def _from_format_3(old: Record) -> Record:
    """Its cosines were plain, except under the hierarchical prior's whole draws."""
    if old["kind"] != "fit":
        return old | {"shared": _from_format_3(old["shared"])}
    of_cones = "n_cells", "n_cones"  # formats 2 and 3
    prior = old["description"]["prior"]
    old["description"]["prior"] = {k: v for k, v in prior.items() if k not in of_cones}
    if old["approximation_kind"] == "Replicated":  # its moves were not rounded
        for side, estimate in old["estimate"].items():
            moves = {
                part: old["approximation"].pop(f"{side}_{part}") for part in ("steps", "shifts")
            }
            quanta = np.ones((len(estimate), 1), np.float32)
            old["approximation"][f"{side}_moves"] = moves | {"quanta": quanta}
    if old["approximation_kind"] != "WholeDraws":
        return old | {"adjusted": False}
    # Whole draws were a remedy for frequency. Plain cosines of their centres would be far too high.
    posterior = {k: v for k, v in old["approximation"].items() if k not in (*of_cones, "variances")}
    if curvature := posterior.pop("stretch_curvature"):  # the probes take the stretches in
        rho, alpha, probes = old["estimate"]["rho"], old["estimate"]["alpha"], posterior["probes"]
        noise = keyed_noise((len(probes), *alpha.shape[1:] * 2), posterior["seed"])
        stretches = Symmetries(np.stack([rho[: len(alpha)], alpha])).stretches(noise, curvature)
        posterior["probes"] = (probes - alpha @ stretches / len(probes) ** 0.5).astype(probes.dtype)
    adjusted = old["description"]["counting"] is not None
    return old | {
        "approximation_kind": "Gaussian",
        "approximation": posterior,
        "adjusted": adjusted,
    }


def _from_format_4(old: Record) -> Record:
    """A bootstrap's contexts had steps of their own."""
    if old["kind"] == "fit" and old["approximation_kind"] == "Replicated":
        old["approximation"]["context_map"] = None
    return old


def _from_format_5(old: Record) -> Record:
    """Groups and regressions had no background directions, so those are found from their text."""
    return old if old["kind"] == "fit" else old | {"background_directions": None}


def _from_format_6(old: Record) -> Record:
    """Groups and regressions had no `copies`, and kept two of their facts in the diagnostics."""
    if old["kind"] == "fit":
        return old
    diagnostics = old["shared"]["diagnostics"]
    return old | {
        "copies": find_copies(old["tokens"], old["offsets"]).near,
        "design": old["design"] | {"formula": diagnostics.get("formula")},
        "n_dropped": diagnostics["dropped_documents"],
    }
