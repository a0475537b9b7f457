"""What a report calls each column of pmemb's tables, and what the column means."""

from pmemb.queries.info import Kind, ResultInfo
from pmemb.reporting.wording import describe_quantity, level_of, plain_text, with_dates_spelt

# A heading and, where that is not enough, a meaning. A pair of bounds has one heading.
COLUMNS = {
    "first": ("word", ""),
    "second": ("compared with", ""),
    "estimate": ("{quantity}", ""),
    "similarity": ("{quantity}", ""),
    "se": ("standard error", "How far the estimate would typically move with other such text."),
    "se_vectors": ("error from the vectors", "Their part of the standard error."),
    "se_tokens": ("error from the wording", "The part that is due to a text's being short."),
    "lower": ("{level} interval", ""),
    "p_positive": ("chance that it is above zero", ""),
    "size_effect": ("gap from unequal sizes", "It has been subtracted from the estimate."),
    "shrunk_gap": ("gap on the curve", "A curve is drawn toward its mean. The estimate is not."),
    "unadjusted": ("not adjusted for frequency", "From plain cosines. Rare words then look alike."),
    "prior_alone": ("pretrained vectors alone", "The value without this corpus's uses."),
    "placebo_mean": ("mean of random words", "The placebo: random words that are as common."),
    "placebo_lower": ("90% of random words", ""),
    "placebo_p": ("p against random words", "How often they give a value as far from their mean."),
    "permutation_p": ("p of WEAT's test", "How often shuffled target words give a value as high."),
    "p_top_k": ("chance of being among the {k} nearest", ""),
    "shrunk_effect": ("size", "The raw size, discounted for its uncertainty. It sets the order."),
    "effect": ("raw size", "One minus the cosine between the word's vectors, less chance's part."),
    "null_mean": ("size from chance alone", ""),
    "p": ("p-value", "How often chance alone would give this much evidence."),
    "q": ("risk of a false discovery", "The share of false ones among words with such evidence."),
    "when": ("half done by", "The word's first use by which half of the change had happened."),
    "span": ("how long it took", ""),
    "nearer": ("neighbours", "Words that are used more like this one on that side."),
    "change": ("change without it", "The estimate without this text, minus the estimate."),
    "sign_holds": ("same sign under all settings", ""),
    "always_excludes_zero": ("no interval holds zero", ""),
    "coverage": ("share that held", "The share of pairs of words for which the interval held."),
    "nominal": ("share that should hold", ""),
    "width_factor": ("widening needed", "Under 1, the intervals are wider than they need be."),
    "weight": ("weight", "What one use of the word adds. A score is the mean over a text's words."),
    "share": ("share of the differences", "The word's part of the variance between documents."),
    "reference": ("compared with", ""),
    "count": ("uses", "How often the word occurs: in all, in the group, or near the value."),
    "units": ("units", "The number of independent sources, such as documents or authors."),
    "few_units": ("too few units to trust", ""),
    "margin": ("margin", "Negative if the other seed words would put it at the opposite pole."),
    "stratum": ("kind of result", ""),
    "effect_size": ("effect size", ""),
    "distance_sd": ("its standard deviation", ""),
    "diffusion_distance": ("diffusion distance", ""),
    "symmetric_kl": ("symmetric KL divergence", ""),
    "rated": ("documents rated", ""),
    "document": ("document", "Its place in the corpus, counted from 0."),
    "masked": ("why there is no value", ""),
}
# The endings of such columns as count_first and nearer_a.
WHOSE = {"first": "of the first word", "second": "of the second word", "before": "before"}
WHOSE |= {"after": "after", "a": "for {a}", "b": "for {b}"}


def heading_of(name: str, info: ResultInfo) -> str:
    """The heading of a column, or its own name if it is not one of pmemb's."""
    entry, whose, group = _parsed(name)
    if entry not in COLUMNS:
        return name
    sides = {side: with_dates_spelt(plain_text(info.details.get(side, side))) for side in "ab"}
    heading = f"{COLUMNS[entry][0]} {WHOSE.get(whose, '')}".format(
        quantity="estimate" if info.quantity == "weat" else describe_quantity(info),
        level=level_of(info.interval) or "90%" * (info.kind is Kind.DIFFERENCES),
        k=info.details.get("k"),
        **sides,
    )
    return heading.strip() + (f" in {with_dates_spelt(group)}" if group else "")


def key_to(names: list[str]) -> dict[str, str]:
    """The meanings of these columns, by heading and by the name that a download gives them."""
    entries = {_parsed(name)[0] for name in names}
    return {
        heading if heading == name else f"{heading} ({name})": meaning
        for name, (heading, meaning) in COLUMNS.items()
        if name in entries and meaning
    }


def _parsed(name: str) -> tuple[str, str, str]:
    """The entry of `COLUMNS`, any ending of `WHOSE`, and any group, as in count_first[Whig]."""
    name, _, group = name.removesuffix("]").partition("[")
    name = name.replace("upper", "lower")
    stem, _, ending = name.rpartition("_")
    if name in COLUMNS or ending not in [*WHOSE, "lower"]:
        return name, "", group
    return ("lower", "", group) if ending == "lower" else (stem, ending, group)
