"""A methods paragraph, and a key to the columns, filled in from what the results carry."""

from collections.abc import Iterable
from typing import Any

from pmemb.corpus.units import describe_units

FIXED_CONTEXTS = "against context vectors that were fitted to the whole corpus and then held fixed"
OF_METHOD = {
    "map": "Estimates are at the posterior mode, and have no intervals.",
    "bootstrap": "Uncertainty comes from a bootstrap that reweights {units}.",
    "laplace": "Uncertainty comes from a Laplace approximation to the posterior.",
    "advi": "Uncertainty comes from a mean-field variational approximation to the posterior.",
    "nuts": "The posterior was sampled with the No-U-Turn sampler.",
    "groups": "Uncertainty comes from reweighting {units}.",
    "regression": "Uncertainty comes from reweighting {units}.",
    "contrast": (
        "A contrast subtracts the difference that noise alone would give. That, and its "
        "uncertainty, come from giving random signs to the errors of {units}."
    ),
}
COUNTED = (
    "A document's score is its uses of the listed words per thousand tokens, less those of any "
    "opposed list."
)
WEIGHED = (
    "A document's score is the mean weight of its tokens. A word's weight is its mean positive "
    "cosine to the seed words, by {nearness}, with each cosine raised to a power, and is "
    "discounted for frequency. The power is {power:g}: {power_reason}."
)
OF_COLUMN = {
    "margin": "Each seed was held out, to check that it falls on its own pole's side.",
    "placebo_p": "The placebo replaces each target word by a random word of like frequency.",
    "prior_alone": "In the placebo, a word keeps its pretrained prior and swaps its occurrences.",
    "permutation_p": "WEAT follows Caliskan, Bryson and Narayanan (2017).",
    "shrunk_effect": "Effects were shrunk by empirical Bayes (Stephens, 2017).",
    "q": "False discovery rates are by the method of Benjamini and Hochberg.",
    "sign_holds": "The model was fitted anew for each combination of the settings that vary.",
    "change": "Influences are first-order approximations to leaving the text out.",
}
COLUMNS = {
    "estimate": "The value for this corpus.",
    "se": "Its standard error.",
    "lower": "With upper, the ends of the interval.",
    "p_positive": "The share of draws in which the difference is above zero.",
    "size_effect": "The gap that unequal sizes alone would give. It is already subtracted.",
    "shrunk_gap": "The gap between the curve's values, which are shrunk. The estimate is not.",
    "unadjusted": "The estimate from plain cosines, in which rare words look alike.",
    "prior_alone": "What the pretrained vectors give without this corpus's uses of the words.",
    "placebo_mean": "The mean value for random words of like frequency.",
    "placebo_lower": "With placebo_upper, the band that holds 90% of such random words.",
    "placebo_p": "How often such random words give a value this extreme, on either side.",
    "permutation_p": "WEAT's usual one-sided test, which deals the target words out anew.",
    "similarity": "The cosine between two words' vectors: 1 if they are used alike.",
    "p_top_k": "The chance that the word is among this many nearest neighbours.",
    "effect": "One minus the cosine between the word's vectors, less what noise would give.",
    "effect_lower": "With effect_upper, its 90% interval. A ranking's first rows are too large.",
    "shrunk_effect": "The expected true effect, given all the words'. It orders the discoveries.",
    "shrunk_lower": "With shrunk_upper, its 90% interval.",
    "count_before": "With count_after, the word's uses on each side of when.",
    "side": "The side of the contrast, or of the change, that the passage best shows.",
    "null_mean": "What noise alone would give.",
    "p": "The p-value of the test that the word does not differ.",
    "q": "The share of false discoveries to expect, if words with this p or less are reported.",
    "when": (
        "The word's first use by which half of the change had happened, between when_lower and "
        "when_upper at 90%."
    ),
    "span": "How long the change took, between span_lower and span_upper at 90%. A step has none.",
    "nearer_a": "With nearer_b, the neighbours that are nearer on each side.",
    "nearer_before": "With nearer_after, the neighbours that are nearer on each side.",
    "change": "The estimate without this text, minus the estimate.",
    "sign_holds": "Whether the estimate has the same sign under every setting.",
    "always_excludes_zero": "Whether every setting's interval lies on that side of zero too.",
    "coverage": "The share of word pairs for which the interval held.",
    "width_factor": "How much wider the intervals would have to be to reach their stated level.",
    "reliability": "The share of the scores' variance between documents that is not error.",
    "se_vectors": "The part of the standard error that comes from the word vectors.",
    "weight": "What one use of the word adds to a document's sum. The score is the mean.",
    "share": "The word's part of the scores' variance between documents.",
    "count": "How often the word occurs: in all, in the group, or near the value.",
    "units": "How many independent units, such as documents or authors, hold the word.",
    "few_units": "Whether those are too few for the interval to be trusted.",
    "margin": "Negative if the other seeds would place this one with the opposite pole.",
    "rated": "How many documents have both a rating and a score.",
    "masked": "Why there is no value.",
}


def methods_paragraph(abouts: list[dict[Any, Any]], columns: Iterable[str]) -> str:
    """For results of one fit, given their attrs and the columns of their tables."""
    sentences = [_model(abouts[0])]
    for about in abouts:
        sentences += _variation(about)
        if "estimate" not in about:  # an explanation has no interval
            sentences += _uncertainty(about)
        sentences += _scoring(about)
    sentences += [OF_COLUMN[name] for name in columns if name in OF_COLUMN]
    return " ".join(dict.fromkeys(filter(None, sentences)))


def key_to(columns: Iterable[str]) -> dict[str, str]:
    """The meaning of each of these columns that has one. count_first counts as count."""
    names = {name.split("[")[0].removesuffix("_first") for name in columns}
    return {name: meaning for name, meaning in COLUMNS.items() if name in names}


def _model(about: dict[Any, Any]) -> str:
    if about.get("method") == "count":
        return f"Words were counted in pmemb {about['version']}."
    phrases = {
        "dim": "{} dimensions",
        "window": "a window of {} words on each side",
        "negatives": "{:g} negative samples",
        "prior": "the prior {}",
        "seed": "the seed {}",
    }
    known = [text.format(about[k]) for k, text in phrases.items() if about.get(k, "none") != "none"]
    sentence = "Word vectors were estimated by skip-gram with negative sampling"
    sentence += f" in pmemb {about['version']}" + (f", with {_joined(known)}." if known else ".")
    if about.get("tokens", "none") != "none":
        sentence += f" The vocabulary has {about['words']:,} words, in {about['tokens']:,} tokens."
    if "core" in about:
        sentence += f" The {about['core']:,} commonest words serve as contexts."
    if about.get("cosines") == "adjusted":
        sentence += (
            " Cosines are of unit vectors from which a cubic trend in log count was removed."
        )
    return sentence


def _variation(about: dict[Any, Any]) -> list[str]:
    if "moving" not in about:
        return []
    sentences = [f"Each group has its own word vectors, {FIXED_CONTEXTS}."]
    if "formula" in about:
        sentences = [f"Word vectors depend on “{about['formula']}”, {FIXED_CONTEXTS}."]
    if about.get("background") == "own":
        sentences.append(
            "The few directions in which all words move together were left out of each word's move."
        )
    if about["moving"] == "targets":
        sentences.append("Only a query's target words vary; the others keep their pooled vectors.")
    return sentences


def _scoring(about: dict[Any, Any]) -> list[str]:
    if about.get("quantity") != "score":
        return []
    sentences, of_vectors = [COUNTED] if about["method"] == "count" else [], ""
    if "power" in about:
        sentences = [WEIGHED.format(**about)]
        of_vectors = ", to which the error that the scores share through the vectors is added"
    if unit := about.get("rating_unit"):
        sentences.append(
            f"Agreement with the ratings is Pearson's correlation, with jackknife errors by {unit}."
        )
    if unit := about.get("score_unit"):
        sentences.append(
            f"Means and coefficients have cluster-robust errors, by {unit}{of_vectors}."
        )
    if weights := about.get("weights"):
        sentences.append(f"Documents have survey weights ({weights}).")
    if reason := about.get("score_unit_reason"):
        sentences.append(f"Those clusters were chosen because {reason}.")
    return sentences


def _uncertainty(about: dict[Any, Any]) -> list[str]:
    units = "the units"
    if about.get("unit", "none") != "none":
        units = f"the units ({about['unit']})"
        if "n_units" in about:
            units = describe_units(about["unit"], about["n_units"])
    sentences = [OF_METHOD.get(about.get("method", ""), "").format(units=units)]
    if "unit_reason" in about:
        sentences.append(f"That unit was chosen because {about['unit_reason']}.")
    if "replicates" in about:
        sentences.append(f"It has {about['replicates']} replicates ({about['scheme']} scheme).")
    if "interval" in about:
        sentences.append(f"Intervals are at {about['interval'].split()[0]}, with equal tails.")
    return sentences


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
