"""From the text of a formula to its terms. Nothing in the text is ever evaluated."""

import re
from typing import NamedTuple

import regex

from pmemb.errors import InputError, InputTypeError, argument

EXAMPLE = '"party + smooth(year)"'
MAX_LENGTH, MAX_TERMS, MAX_CROSSINGS = 500, 30, 8
MAX_WIGGLES = 100

# A column's name: in backticks, or bare and neither a function's nor an option's.
_NAME = regex.compile(r"`([^`]+)`|(?<![\w.])([^\W\d][\w.]*+)(?!\s*[(=])")
_PLACEHOLDER = re.compile(r"\b_(\d+)\b")
_CALL = re.compile(r"(C|smooth)\(\s*(_\d+)((?:\s*,\s*(?:by\s*=\s*_\d+|k\s*=\s*[\w.]+))*)\s*\)")
_OPTION = re.compile(r"(by|k)\s*=\s*([\w.]+)")
# What the formula language would reduce to x or remove: x^2, x*x, x:x and x-y.
_POWER = re.compile(r"(?:(_\d+)|\(\s*_\d+\s*(?:,[^()]*)?\))\s*(?:\^|\*\*)|(_\d+)\s*[*:]\s*\2\b")
_RANDOM_EFFECT = re.compile(r"\|\s*`?([^`()|+]+?)`?\s*(?:\)|$)")
_HYPHEN = re.compile(r"_\d+-_\d+\b(?!\s*:)")


class Factor(NamedTuple):
    """A column of the metadata, and how it enters a term.

    `basis` is ``"category"``, ``"linear"`` or ``"smooth"``; or ``"auto"``, until the column's type
    settles it. `size` is the number of a smooth's basis functions, if that was given.
    """

    name: str
    basis: str = "auto"
    size: int | None = None


type Term = tuple[Factor, ...]


def parse(formula: str) -> list[Term]:
    """The terms, main effects first. The intercept, which is the pooled vector, is not one."""
    from formulaic import Formula, SimpleFormula  # slow to import
    from formulaic.errors import FormulaicError

    if not isinstance(formula, str):
        raise InputTypeError(f"The formula must be text, such as {EXAMPLE}, not {formula!r:.80}.")
    if len(formula) > MAX_LENGTH:
        raise InputError(f"The formula is over {MAX_LENGTH:,} characters long. Use fewer terms.")
    if "|" in _NAME.sub("x", formula) and (grouped := _RANDOM_EFFECT.search(formula)):
        raise InputError(
            f"The formula cannot hold a random effect, such as (1 | {grouped[1]}). Leave it out "
            f"and pass {argument('unit', grouped[1])}, so that the intervals allow for its "
            "repeated documents."
        )
    # The parser expands every product, so refuse those that would take it too long.
    powers = re.findall(r"(?:\*\*|\^)\s*([\w.(]*)", formula)
    if formula.count("*") > MAX_CROSSINGS or powers not in ([], ["2"], ["3"]):
        raise InputError("The formula crosses too many terms. Write out those you need, as a:b.")
    # formulaic rewrites a name that is no Python identifier, so it is given placeholders.
    names = list(dict.fromkeys(match[1] or match[2] for match in _NAME.finditer(formula)))
    coded = _NAME.sub(lambda match: f"_{names.index(match[1] or match[2])}", formula)
    if _POWER.search(coded):
        raise InputError(
            f"In {formula!r}, a column's power is only that column again. For a curve write "
            "smooth(x), or add the square as a column of the metadata."
        )
    try:
        parsed = Formula(coded)
    except (FormulaicError, SyntaxError, ValueError, RecursionError) as error:
        cause = _decoded(str(error), names).splitlines()[0].split(". ")[0].rstrip(".")
        raise InputError(
            f"Cannot read the formula {formula!r}: {cause}. Write it like {EXAMPLE}, with "
            "`backticks` round a name that holds spaces or signs."
        ) from error
    if not isinstance(parsed, SimpleFormula):
        raise InputError(
            f"The formula has a left side or several parts. Give the covariates alone: {EXAMPLE}."
        )
    terms: list[Term] = []
    for term in parsed:
        options = [_factors(f.expr, names) for f in term.factors if f.expr != "1"]
        products: list[Term] = [()]
        for alternatives in options:
            products = [left + right for left in products for right in alternatives]
        terms += filter(None, products)
    if not 0 < len(terms) <= MAX_TERMS:
        raise InputError(
            f"The formula has {len(terms)} terms. Give from 1 to {MAX_TERMS}, as in {EXAMPLE}."
        )
    lost = [name for name in names if all(f.name != name for term in terms for f in term)]
    if lost or _HYPHEN.search(coded):
        raise InputError(
            f"In {formula!r}, a minus sign removes a term. Put `backticks` round a name that holds "
            "a hyphen, and leave out the columns that you do not want."
        )
    return sorted(terms, key=len)


def _decoded(text: str, names: list[str]) -> str:
    return _PLACEHOLDER.sub(lambda match: names[int(match[1])], text)


def _factors(expression: str, names: list[str]) -> list[Term]:
    """What one factor stands for: ``smooth(x, by=g)`` is short for ``smooth(x) * C(g)``."""
    if _PLACEHOLDER.fullmatch(expression):
        return [(Factor(_decoded(expression, names)),)]
    call, expression = _CALL.fullmatch(expression), _decoded(expression, names)
    if call is None or (call[1] == "C" and call[3]):
        raise InputError(
            f"The formula cannot hold {expression!r}. It takes column names, C(x), smooth(x), "
            "smooth(x, by=g), smooth(x, k=10) and their interactions. For anything else, add a "
            "column to the metadata first."
        )
    name, options = _decoded(call[2], names), dict(_OPTION.findall(call[3]))
    if call[1] == "C":
        return [(Factor(name, "category"),)]
    size = options.get("k")
    if size is not None and not (size.isdecimal() and 1 <= int(size) <= MAX_WIGGLES):
        raise InputError(f"In {expression}, k must be a whole number from 1 to {MAX_WIGGLES}.")
    smooth = Factor(name, "smooth", None if size is None else int(size))
    if "by" not in options:
        return [(smooth,)]
    by = Factor(_decoded(options["by"], names), "category")
    return [(smooth,), (by,), (smooth, by)]
