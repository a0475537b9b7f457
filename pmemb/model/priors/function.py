"""A prior that the user declares in PyMC."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pmemb.errors import InputError
from pmemb.model.priors.base import Prior
from pmemb.storage import Record


@dataclass(frozen=True, repr=False)
class Function(Prior):
    """``prior=fn``. A function is code, so a saved fit keeps only its name."""

    name: str
    function: Callable[[list[str]], Any] | None = None

    def declare(self, words: list[str], prior_scale: float) -> tuple[Any, Any]:
        if self.function is None:
            raise InputError(f"The function {self.name} was not saved. Pass it again as prior=.")
        return self.function(list(words))

    def to_record(self) -> Record:
        return {"name": self.name}

    def __repr__(self) -> str:
        return f"function {self.name}"
