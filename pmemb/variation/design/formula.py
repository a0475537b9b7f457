"""From the text of a formula to its terms. Nothing in the text is ever evaluated."""

import re
from typing import NamedTuple

from pmemb.errors import InputError, InputTypeError

EXAMPLE = '"party + smooth(year)"'
MAX_LENGTH, MAX_TERMS, MAX_CROSSINGS = 500, 30, 8
MAX_WIGGLES = 100

_NAME = r"(?:`[^`]+`|[\w.]+)"
_CALL = re.compile(rf"(C|smooth)\(\s*({_NAME})((?:\s*,\s*(?:by|k)\s*=\s*{_NAME})*)\s*\)")
_OPTION = re.compile(rf"(by|k)\s*=\s*({_NAME})")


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
    # The parser expands every product, so refuse those that would take it too long.
    powers = re.findall(r"(?:\*\*|\^)\s*([\w.(]*)", formula)
    if formula.count("*") > MAX_CROSSINGS or powers not in ([], ["2"], ["3"]):
        raise InputError("The formula crosses too many terms. Write out those you need, as a:b.")
    try:
        parsed = Formula(formula)
    except (FormulaicError, SyntaxError, ValueError, RecursionError) as error:
        cause = str(error).splitlines()[0].split(". ")[0].rstrip(".")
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
        options = [_factors(f.expr, f.eval_method.name) for f in term.factors if f.expr != "1"]
        products: list[Term] = [()]
        for alternatives in options:
            products = [left + right for left in products for right in alternatives]
        terms += filter(None, products)
    if not 0 < len(terms) <= MAX_TERMS:
        raise InputError(
            f"The formula has {len(terms)} terms. Give from 1 to {MAX_TERMS}, as in {EXAMPLE}."
        )
    return sorted(terms, key=len)


def _factors(expression: str, kind: str) -> list[Term]:
    """What one factor stands for: ``smooth(x, by=g)`` is short for ``smooth(x) * C(g)``."""
    if kind == "LOOKUP":
        return [(Factor(expression),)]
    call = _CALL.fullmatch(expression)
    if call is None or (call[1] == "C" and call[3]):
        raise InputError(
            f"The formula cannot hold {expression!r}. It takes column names, C(x), smooth(x), "
            "smooth(x, by=g), smooth(x, k=10) and their interactions. For anything else, add a "
            "column to corpus.metadata first."
        )
    name, options = call[2].strip("`"), dict(_OPTION.findall(call[3]))
    if call[1] == "C":
        return [(Factor(name, "category"),)]
    size = options.get("k")
    if size is not None and not (size.isdecimal() and 1 <= int(size) <= MAX_WIGGLES):
        raise InputError(f"In {expression}, k must be a whole number from 1 to {MAX_WIGGLES}.")
    smooth = Factor(name, "smooth", None if size is None else int(size))
    if "by" not in options:
        return [(smooth,)]
    by = Factor(options["by"].strip("`"), "category")
    return [(smooth,), (by,), (smooth, by)]
