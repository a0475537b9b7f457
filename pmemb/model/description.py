"""A model's settings, as a value that can be saved without its counts or compiled code."""

from dataclasses import asdict, dataclass

from pmemb.model.counts.counting import Counting
from pmemb.model.priors.base import Prior
from pmemb.model.priors.function import Function
from pmemb.model.priors.graph import MatchedGraph
from pmemb.model.priors.hierarchical import LearntNormal
from pmemb.model.priors.normal import Normal
from pmemb.model.priors.pretrained import MatchedPretrained
from pmemb.storage import Attributes, Record

SAVED_PRIORS: dict[str, type[Prior]] = {
    "Normal": Normal,
    "Function": Function,
    "Graph": MatchedGraph,
    "Hierarchical": LearntNormal,
    "Pretrained": MatchedPretrained,
}


@dataclass(frozen=True)
class Description:
    """The arguments of `SGNS`, with every default settled and the prior learnt."""

    dim: int
    prior_scale: float
    constraint: str
    core: int
    likelihood: str
    counting: Counting | None
    prior: Prior

    @property
    def has_default_prior(self) -> bool:
        return isinstance(self.prior, Normal)

    def to_record(self) -> Record:
        (kind,) = (name for name, cls in SAVED_PRIORS.items() if type(self.prior) is cls)
        return Attributes(
            vars(self),
            counting=self.counting and Attributes(asdict(self.counting)),
            prior=Attributes(self.prior.to_record()),
            prior_kind=kind,
        )

    @classmethod
    def from_record(cls, record: Record) -> "Description":
        settings = dict(record)
        settings["prior"] = SAVED_PRIORS[settings.pop("prior_kind")].from_record(record["prior"])
        settings["counting"] = record["counting"] and Counting(**record["counting"])
        return cls(**settings)
