"""The variables that a prior declares beside ρ and α."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xarray as xr

from pmemb.optimize.objective import Objective
from pmemb.queries.results import SAMPLE_DIMS
from pmemb.storage import Record

MOST_NUMBERS = 10_000_000  # in the draws of one variable; a larger one keeps only its estimate

type Values = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Hyperparameters:
    """Their estimates, and their draws as (chain, draw, ...), with the labels of their dims."""

    estimates: Values = field(default_factory=dict)
    draws: Values = field(default_factory=dict)
    dims: dict[str, list[str]] = field(default_factory=dict)
    coords: dict[str, list[Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, pymc_model: Any, estimates: Values) -> "Hyperparameters":
        """Label these values of a ``pm.Model``'s variables."""
        dims = {}
        for name, value in estimates.items():
            declared = pymc_model.named_vars_to_dims.get(name) or [None] * value.ndim
            dims[name] = [dim or f"{name}_dim_{axis}" for axis, dim in enumerate(declared)]
        used = {dim for names in dims.values() for dim in names} - {"word", "context", "dim"}
        coords = {
            dim: [_plain(label) for label in labels]
            for dim in sorted(used)
            if (labels := pymc_model.coords.get(dim)) is not None
        }
        return cls({name: np.array(value) for name, value in estimates.items()}, {}, dims, coords)

    @classmethod
    def at(cls, objective: Objective, x: np.ndarray) -> "Hyperparameters":
        """Their values at an objective's x."""
        return cls.of(objective.prior_model, objective.other_variables(x))

    @classmethod
    def around(
        cls, objective: Objective, x: np.ndarray, weights: np.ndarray, directions: np.ndarray
    ) -> "Hyperparameters":
        """Their values at x, and their draws at x + `weights` @ `directions`."""
        weights = weights.astype(directions.dtype)
        points = (objective.other_variables(x + row @ directions) for row in weights)
        return cls.at(objective, x).with_draws(points, (1, len(weights)))

    def with_draws(self, points: Iterable[Values], shape: tuple[int, int]) -> "Hyperparameters":
        """Add the draws of the variables that are small enough, from a point for each draw."""
        draws = {
            name: np.empty((*shape, *value.shape), np.float32)
            for name, value in self.estimates.items()
            if value.size * np.prod(shape) <= MOST_NUMBERS
        }
        for place, point in zip(np.ndindex(shape), points if draws else []):
            for name, values in draws.items():
                values[place] = point[name]
        return replace(self, draws=draws)

    def labelled(self, contexts: np.ndarray, draws: bool = False) -> xr.Dataset:
        """For ArviZ. Only core words have these variables, so theirs lie along ``context``."""
        lead = list(SAMPLE_DIMS) if draws else []
        variables, coords = {}, dict[str, Any]()
        for name, values in (self.draws if draws else self.estimates).items():
            declared = ["context" if dim == "word" else dim for dim in self.dims[name]]
            # xarray cannot repeat a dim, so a square matrix gets its own, and stays whole.
            dims = [
                f"{name}_dim_{axis}" if declared.count(dim) > 1 else dim
                for axis, dim in enumerate(declared)
            ]
            coords |= {d: self.coords[own] for d, own in zip(dims, declared) if own in self.coords}
            variable = xr.Variable(lead + dims, values.copy())
            variables[name_for_arviz(name)] = variable.isel(context=contexts, missing_dims="ignore")
        return xr.Dataset(variables, coords)

    def to_record(self) -> Record:
        # By number, because a user's name for a variable may be no name for a netCDF group.
        record: Record = {"dims": list(self.dims.items()), "coords": list(self.coords.items())}
        for number, name in enumerate(self.dims):
            record[f"estimate_{number}"] = self.estimates[name]
            record[f"draws_{number}"] = self.draws.get(name)
        return record

    @classmethod
    def from_record(cls, record: Record) -> "Hyperparameters":
        dims = dict(record["dims"])
        estimates, draws = (
            {name: record[f"{kind}_{number}"] for number, name in enumerate(dims)}
            for kind in ("estimate", "draws")
        )
        draws = {name: values for name, values in draws.items() if values is not None}
        return cls(estimates, draws, dims, dict(record["coords"]))


def name_for_arviz(name: str) -> str:
    """``draw_`` for a variable named ``draw``, which is a dim of all draws; likewise ``chain``."""
    return f"{name}_" if name in SAMPLE_DIMS else name


def _plain(label: Any) -> str | int | float:
    """A label that a saved fit can hold."""
    if isinstance(label, np.number | np.bool_):
        label = label.item()
    return label if isinstance(label, str | int | float) else str(label)
