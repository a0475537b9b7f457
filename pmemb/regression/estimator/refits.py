"""Refits of the contexts, which measure the error that a level inherits from them."""

from typing import Any

import numpy as np

from pmemb.inference.bootstrap.replicates import Replicates
from pmemb.progress import track

N_REFITS = 4


class ContextRefits:
    """Made when they are first needed: they double the cost of a fit, and no contrast uses them."""

    def __init__(self, source: Replicates | np.ndarray, progressbar: bool | None = None) -> None:
        self._source, self._progressbar = source, progressbar

    def __call__(self, client: Any = None) -> np.ndarray:
        """(refits, contexts, dim). A file of an earlier format may hold none."""
        if isinstance(self._source, Replicates):
            refits = self._source.map(Replicates.contexts, zip(range(N_REFITS)), client)
            self._source = np.array(list(track(refits, "Refitting", N_REFITS, self._progressbar)))
        return self._source
