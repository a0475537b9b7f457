"""The default prior."""

from dataclasses import dataclass
from typing import Any

from pmemb.model.priors.base import CONTEXT_DIMS, WORD_DIMS, Prior


@dataclass(frozen=True)
class Normal(Prior):
    """Every entry of ρ and α is N(0, prior_scale²).

    This prior alone promises the solvers their shortcuts: it is unchanged by rotation, the best
    stretch has a closed form, and it never couples two words.
    """

    def declare(self, words: list[str], prior_scale: float) -> tuple[Any, Any]:
        import pymc as pm

        rho = pm.Normal("rho", 0, prior_scale, dims=WORD_DIMS)
        alpha = pm.Normal("alpha", 0, prior_scale, dims=CONTEXT_DIMS)
        return rho, alpha
