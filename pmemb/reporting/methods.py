"""A methods paragraph and a table of settings, filled in from the results' records."""

from collections.abc import Iterable
from typing import Any

from pmemb.corpus.units import describe_units
from pmemb.queries.info import FitSettings, Kind, ResultInfo
from pmemb.reporting.wording import level_of

# The settings and details that say how a result was made, and what a reader calls each.
SETTINGS = {
    "method": "method",
    "formula": "formula",
    "dim": "numbers in a word's vector",
    "window": "words of context on each side",
    "negatives": "negative samples",
    "prior": "prior",
    "cosines": "cosines",
    "core": "words that serve as contexts",
    "words": "words in the vocabulary",
    "tokens": "uses of those words",
    "language": "language",
    "forms": "words were counted as",
    "power": "power of the cosine in a score",
    "nearness": "a score's cosines come from",
    "unit": "what is taken as independent",
    "unit_reason": "why that unit",
    "n_units": "number of such units",
    "score_unit": "unit of the scores",
    "rating_unit": "unit of the ratings",
    "weights": "survey weights",
    "scheme": "bootstrap scheme",
    "replicates": "bootstrap replicates",
    "moving": "words that vary",
    "background": "background",
    "trainer": "trainer",
    "seed": "random seed",
    "version": "pmemb version",
}
REWEIGHTING = "Intervals show how much a result varies when {units} are given random weights"
OF_METHOD = {
    "map": "Estimates are the most probable values (the posterior mode), and have no intervals.",
    "bootstrap": f"{REWEIGHTING}, which is a bootstrap.",
    "laplace": "Intervals come from a Laplace approximation to the posterior distribution.",
    "advi": "Intervals come from a mean-field variational approximation to the posterior.",
    "nuts": "Intervals come from draws of the posterior, made by the No-U-Turn sampler.",
    "groups": f"{REWEIGHTING}.",
    "regression": f"{REWEIGHTING}.",
    "contrast": (
        "A comparison subtracts the difference that chance alone would give. That difference and "
        "the intervals are found by giving random signs to the errors of {units}."
    ),
}
OF_COLUMN = {
    "margin": "Each seed word was left out in turn, to check that it lies on its own pole's side.",
    "placebo_p": "As a placebo, each target word was replaced by a random word that is as common.",
    "prior_alone": "In the placebo, a word keeps its pretrained prior and swaps its occurrences.",
    "permutation_p": "WEAT follows Caliskan, Bryson and Narayanan (2017).",
    "shrunk_effect": (
        "Sizes were discounted for their uncertainty by empirical Bayes (Stephens, 2017), so that "
        "rare words do not lead a ranking by chance."
    ),
    "q": "False discovery rates are by the method of Benjamini and Hochberg.",
    "sign_holds": "The model was fitted anew for each combination of the settings that vary.",
    "change": "The effect of leaving a text out was approximated to first order, with no new fit.",
}
OF_DETAIL = {
    "nearness": (
        "A document's score is the mean weight of its words, and a word weighs more the closer it "
        "is to the seed words. The weight is its mean positive cosine to them, by {nearness}, with "
        "each cosine raised to a power, and with a discount for common words."
    ),
    "power": "The power is {power:g}: {power_reason}.",
    "rating_unit": (
        "Agreement with the ratings is Pearson's correlation, with jackknife errors by "
        "{rating_unit}."
    ),
    "score_unit": (
        "Means and coefficients of the scores have cluster-robust errors, by {score_unit}. They "
        "include any error that the scores share through the word vectors."
    ),
    "weights": "Documents have survey weights ({weights}).",
    "score_unit_reason": "The unit “{score_unit}” was chosen because {score_unit_reason}.",
}


def settings_of(info: ResultInfo) -> dict[str, Any]:
    """Those of `SETTINGS` that apply to a result."""
    values = vars(info.settings) | info.details
    given = {name: values[name] for name in SETTINGS if values.get(name) is not None}
    return given | {name: f"{given[name]:,}" for name in given.keys() & {"core", "words", "tokens"}}


def methods_paragraph(infos: list[ResultInfo], columns: Iterable[str]) -> str:
    """For results of one fit, given their records and the columns of their tables."""
    sentences = _model(infos[0].settings) + _adjustment({info.settings.cosines for info in infos})
    for info in infos:
        sentences += _variation(info.settings)
        if info.kind not in (Kind.EXPLANATION, Kind.EXPLANATION_PASSAGES):  # it has no interval
            sentences += _uncertainty(info)
        details = info.details
        sentences += [text.format(**details) for name, text in OF_DETAIL.items() if name in details]
    sentences += [OF_COLUMN[name] for name in columns if name in OF_COLUMN]
    return " ".join(dict.fromkeys(filter(None, sentences)))


def _model(fit: FitSettings) -> list[str]:
    if fit.method == "count":
        return [
            f"Words were counted in pmemb {fit.version}. A document's score is its uses of the "
            "listed words per thousand tokens (running words), less those of any opposed list."
        ]
    phrases = {
        "{} dimensions": fit.dim,
        "a window of {} words on each side": fit.window,
        "{:g} negative samples": fit.negatives,
        "the prior {}": fit.prior,
        "the random seed {}": fit.seed,
    }
    known = [text.format(value) for text, value in phrases.items() if value is not None]
    sentences = [
        "Each word was given a vector, a list of numbers that predicts which words occur around "
        f"it, by skip-gram with negative sampling (word2vec's model) in pmemb {fit.version}.",
        f"The settings were {', '.join(known[:-1])} and {known[-1]}." if len(known) > 1 else "",
    ]
    if fit.tokens and fit.words:
        sentences.append(f"The vocabulary has {fit.words:,} words, used {fit.tokens:,} times.")
    if fit.forms:
        sentences.append(
            f"Each word was replaced by its dictionary form (language {fit.language})."
        )
    if fit.core:
        sentences.append(f"The {fit.core:,} commonest words serve as the surrounding words.")
    return sentences


def _adjustment(cosines: set[str | None]) -> list[str]:
    if "adjusted" not in cosines:
        return []
    sentences = [
        "Rare words tend to look alike, so the effect of frequency (a cubic trend in log count) "
        "was removed from the vectors' directions before their cosines were taken."
    ]
    if "plain" in cosines:
        sentences.append("That was not done for the results that the settings mark as plain.")
    return sentences


def _variation(fit: FitSettings) -> list[str]:
    if fit.moving is None:
        return []
    sentences = [
        f"A word's vector may vary with {f'“{fit.formula}”' if fit.formula else 'the group'}.",
        "The vectors of the surrounding words were fitted to the whole corpus, and held fixed.",
    ]
    if fit.background == "own":
        sentences.append("Shifts that all words make together were left out of each word's own.")
    if fit.moving == "targets":
        sentences.append("Only the words asked about vary, and not those they are compared with.")
    return sentences


def _uncertainty(info: ResultInfo) -> list[str]:
    fit, units = info.settings, "the units"
    if fit.unit:
        units = describe_units(fit.unit, fit.n_units) if fit.n_units else f"{units} ({fit.unit})"
    sentences = [OF_METHOD.get(fit.method or "", "").format(units=units)]
    if fit.unit_reason:
        sentences.append(f"That unit was chosen because {fit.unit_reason}.")
    if fit.replicates:
        sentences.append(f"The bootstrap has {fit.replicates} replicates ({fit.scheme} scheme).")
    if info.interval and fit.method != "map":
        sentences.append(f"Intervals are at {level_of(info.interval)}, with equal tails.")
    return sentences
