"""Refits of the contexts, which measure the error that a level inherits from them."""

from typing import Any

import numpy as np

from pmemb.inference.bootstrap.replicates import Replicates
from pmemb.parallel import parallel_map
from pmemb.progress import track

N_REFITS = 4


class ContextRefits:
    """Made when they are first needed: they double the cost of a fit, and no contrast uses them."""

    def __init__(self, source: Replicates | np.ndarray, progressbar: bool | None = None) -> None:
        self._source, self._progressbar = source, progressbar

    def __call__(self, client: Any = None) -> np.ndarray:
        """(refits, contexts, dim). A file of an earlier format may hold none."""
        if isinstance(self._source, Replicates):
            refit, numbers = self._source.contexts, range(N_REFITS)
            # Without a cluster the threads work inside each refit, which keeps one in memory.
            refits = parallel_map(refit, numbers, client) if client else map(refit, numbers)
            self._source = np.array(list(track(refits, "Refitting", N_REFITS, self._progressbar)))
        return self._source
