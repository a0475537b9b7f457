"""What a report calls each column of pmemb's tables, and what the column means."""

from pmemb.queries.info import Kind, ResultInfo
from pmemb.reporting.wording import describe_quantity, level_of, plain_text, with_dates_spelt

# A heading and, where that is not enough, a meaning. A pair of bounds has one heading.
COLUMNS = {
    "first": ("word", ""),
    "second": ("compared with", ""),
    "estimate": ("{quantity}", ""),
    "similarity": ("{quantity}", ""),
    "se": (
        "standard error",
        "It is an estimate's typical error. With few units, use the interval.",
    ),
    "se_vectors": ("error from the vectors", "The word vectors add this to the standard error."),
    "se_tokens": ("error from the wording", "This part is larger in a shorter text."),
    "lower": ("{level} interval", ""),
    "p_positive": ("chance that it is above zero", ""),
    "size_effect": ("gap from unequal sizes", "It has been subtracted from the estimate."),
    "shrunk_gap": ("gap on the curve", "A curve is smoothed, so it shows less than the estimate."),
    "unadjusted": ("not adjusted for frequency", "In these plain cosines, rare words look alike."),
    "prior_alone": ("pretrained vectors alone", "They give this without the corpus's uses."),
    "placebo_mean": ("mean of random words", "They are as common as yours: a placebo."),
    "placebo_lower": ("90% of random words", ""),
    "placebo_p": ("p against random words", "They give a value this extreme this often."),
    "permutation_p": ("p of WEAT's test", "Shuffled lists give a value as high this often."),
    "p_top_k": ("chance of being among the {k} nearest", ""),
    "shrunk_effect": ("size", "This is the raw size, discounted for its uncertainty."),
    "effect": ("raw size", "It is one minus the cosine of the word's vectors, net of chance."),
    "null_mean": ("size from chance alone", ""),
    "p": ("p-value", "Chance alone would give such evidence this often."),
    "q": ("risk of a false discovery", "Of words with such evidence, this share may be false."),
    "when": ("half-way point", "Half of the change lies before this value, and half after it."),
    "span": ("spread over", ""),
    "nearer": ("neighbours", "These are used more like the word on that side than on the other."),
    "phrase_share": ("share in this phrase", "So many of that side's uses have the same wording."),
    "change": ("change without it", "The estimate would move this much without the text."),
    "sign_holds": ("same sign under all settings", ""),
    "always_excludes_zero": ("no interval holds zero", ""),
    "coverage": ("share that held", "The interval held for this share of the pairs of words."),
    "nominal": ("share that should hold", ""),
    "width_factor": ("widening needed", "Under 1, the intervals are wider than they need be."),
    "weight": ("weight", "A document's score is the mean weight of its words."),
    "share": ("share of the differences", "The word makes this part of the scores' variance."),
    "reference": ("compared with", ""),
    "count": ("uses", "The word occurs this often: in all, in the group, or near the value."),
    "units": ("units", "These are the independent sources, such as documents or authors."),
    "few_units": ("too few units to trust", ""),
    "margin": ("margin", "It is negative if the other seeds would put the word at the other pole."),
    "stratum": ("kind of result", ""),
    "effect_size": ("effect size", ""),
    "distance_sd": ("its standard deviation", ""),
    "diffusion_distance": ("diffusion distance", ""),
    "symmetric_kl": ("symmetric KL divergence", ""),
    "rated": ("documents rated", ""),
    "document": ("document", "This is its row among the texts that were read, counted from 0."),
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
