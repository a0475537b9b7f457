"""What a result is, in words for an axis, a title or a report."""

import json
from typing import Any

QUANTITIES = {
    "similarity": "cosine similarity",
    "distance": "Euclidean distance",
    "cooccurrence": "co-occurrence probability",
    "weat": "WEAT",
    "drift": "drift",
    "axis_similarity": "cosine between the axes",
}


def describe_axis(about: dict[Any, Any]) -> str:
    if about.get("method") == "count":
        return "uses per 1,000 tokens"
    name = QUANTITIES.get(about["quantity"], about["quantity"])
    if "contrast" in about:
        return f"difference in {name}"
    return f"{name} since {about['since']}" if "since" in about else name


def describe_lists(about: dict[Any, Any]) -> str:
    """A name for a result of one value, from its lists."""
    lists = json.loads(about.get("lists", "{}"))
    if "words" in lists:
        first, *others = lists["words"]
        return f"mean of {first} and {len(others)} more" if others else first
    if about["quantity"] == "score":
        ends = [seeds[0] + "…" * (len(seeds) > 1) for seeds in lists.values()]
        return " against ".join(ends)
    if "x" in lists:
        return "{}–{} and {}–{}".format(*(words[0] for words in lists.values()))
    return str(about["quantity"])


def describe_contrast(about: dict[Any, Any]) -> str:
    """Such as "left minus right". It is empty for a result that is no contrast."""
    terms = sorted(json.loads(about.get("contrast", "[]")), key=lambda term: -term[1])
    if [weight for _, weight in terms] == [1, -1]:
        return f"{terms[0][0]} minus {terms[1][0]}"
    return " ".join(f"{weight:+.3g} × {name}" for name, weight in terms)
