"""A Normal prior whose means are a fitted linear map of the words' features.

    θ_w ~ N(f_w M, I / d_w),        M_k ~ N(0, I / e_k),        for ρ and for α.

Given θ, the best M is a ridge regression. With that put in, minus the log-prior is ½ tr θᵀΛθ, where
Λθ = d (θ - F M). It is as blind to rotation as the default prior, and so takes the same optimiser.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from pmemb.model.priors.wordprior import WordPrior


@dataclass(frozen=True, eq=False)
class Mapped:
    """F is `features`, d is `precisions`, (core, 1), and e is `map_precisions`, (features, 1)."""

    features: np.ndarray
    precisions: np.ndarray
    map_precisions: np.ndarray

    def astype(self, dtype: type) -> "Mapped":
        return Mapped(*(getattr(self, field.name).astype(dtype) for field in fields(self)))

    def maps(self, theta: np.ndarray) -> np.ndarray:
        """The best M for each side of θ."""
        return self._ridge @ theta

    def times(self, theta: np.ndarray) -> np.ndarray:
        """Λθ."""
        return self.precisions * (theta - self.features @ self.maps(theta))

    def gram(self, side: np.ndarray) -> np.ndarray:
        """θᵀΛθ for one side: θᵀdθ, less what the map explains."""
        scaled, explained = self.precisions**0.5 * side, self._whitened @ side
        return scaled.T @ scaled - explained.T @ explained

    def word_prior(self, word_map: np.ndarray) -> WordPrior:
        """The prior of the core's ρ, given its map."""
        means = self.features @ word_map
        precisions = np.broadcast_to(self.precisions, means.shape)
        return WordPrior(means, precisions, np.arange(len(means)))

    @cached_property
    def _root(self) -> np.ndarray:
        """L⁻¹, where LLᵀ = FᵀdF + e."""
        scaled = (self.precisions**0.5 * self.features).astype(float)
        moments = scaled.T @ scaled + np.diagflat(self.map_precisions)
        return np.linalg.inv(np.linalg.cholesky(moments))

    @cached_property
    def _whitened(self) -> np.ndarray:
        return self._root.astype(self.features.dtype) @ (self.precisions * self.features).T

    @cached_property
    def _ridge(self) -> np.ndarray:
        return self._root.T.astype(self.features.dtype) @ self._whitened
