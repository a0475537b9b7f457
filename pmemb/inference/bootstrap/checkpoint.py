"""Keeping a bootstrap's finished refits on disk."""

import hashlib
from dataclasses import asdict
from typing import NoReturn

import numpy as np

from pmemb import storage
from pmemb.corpus.units import Units
from pmemb.errors import InputError
from pmemb.model.symmetry import procrustes
from pmemb.optimize.mode import Mode
from pmemb.sgns import SGNS

KIND = "bootstrap checkpoint"
# As a share of the contexts' length, after a rotation. Another BLAS kernel moves them by 0.003.
SAME_ESTIMATE = 0.02


class Checkpoint:
    """One file, replaced whole after each refit. Another run's file is refused and left alone.

    Data and settings are compared at once. A prior may be any function, so it is compared by its
    effect: the run must find the same estimate again, but for a rotation and the optimiser's
    tolerance, by which two machines differ.
    """

    def __init__(self, path: storage.PathLike, model: SGNS, units: Units | None, seed: int) -> None:
        self._path = path
        self._settings = {
            "seed": seed,
            "dim": model.dim,
            "core": model.core,
            "prior_scale": model.prior_scale,
            "counting settings": model.counting and asdict(model.counting),
            "data": _digest(*_data(model, units)),
            "unit": units and _digest(units.codes),
            "estimate's constraint": model.description.constraint,
        }
        self._saved = storage.read_checkpoint(path, KIND, "bootstrap")
        for name, value in self._settings.items():
            if self._saved and self._saved["settings"].get(name, value) != value:
                self._refuse(name)

    def restore(self, mode: Mode, refits: dict[str, np.ndarray]) -> int:
        """Fill the leading rows of these arrays with saved refits, and say how many."""
        saved, self._saved = self._saved, None  # so that its memory is freed
        if saved is None:
            return 0
        rotation = procrustes(saved["estimate"], mode.alpha)
        gap = np.linalg.norm(saved["estimate"] @ rotation - mode.alpha)
        if gap > SAME_ESTIMATE * np.linalg.norm(mode.alpha):
            self._refuse("estimate, as from another prior")
        n = min(len(saved["rho"]), len(refits["rho"]))
        for name, values in refits.items():
            values[:n] = saved[name][:n]
        # Each refit keeps its step from the estimate. Where a file lacks that, it is only turned.
        for name, centre in _centres(mode).items() if gap else ():
            steps = refits[name][:n] - saved.get("centres", {}).get(name, 0)
            steps = steps if name == "parameters" else steps @ rotation
            refits[name][:n] = steps + (centre if "centres" in saved else 0)
        return n

    def save(self, mode: Mode, refits: dict[str, np.ndarray], n_done: int) -> None:
        """Write the refits finished so far."""
        header = {"kind": KIND, "settings": self._settings, "estimate": mode.alpha}
        header["centres"] = _centres(mode)
        storage.write(self._path, header | {name: rows[:n_done] for name, rows in refits.items()})

    def _refuse(self, difference: str) -> NoReturn:
        raise InputError(
            f"{self._path} belongs to a bootstrap that differs in its {difference}. Repeat that "
            "call to resume it, or name another checkpoint; this file is unchanged."
        )


def _centres(mode: Mode) -> dict[str, np.ndarray]:
    parameters = np.empty(0) if mode.parameters is None else mode.parameters
    return {"rho": mode.rho, "alpha": mode.alpha, "parameters": parameters}


def _data(model: SGNS, units: Units | None) -> list[np.ndarray]:
    if units is None:
        positive = model.counts.positive
        return [positive.data, positive.indices, positive.indptr]
    return [units.corpus.tokens, units.corpus.offsets, model.vocabulary.counts]


def _digest(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
