"""Priors on the vectors, a file each. To add one:

1. Subclass `Prior` (prior.py) as a dataclass, and write `declare`, which states it in PyMC. Copy
   `Normal`. The log-density must be smooth, since the solvers use its second derivatives. Words
   outside the core keep the Normal prior, unless you also write `outside_core`.
2. If it has settings to choose from the data, also subclass `PriorFamily`, whose `learn` returns
   that `Prior`. graph.py is the shortest example.
3. Name the `Prior` below, so that a fit can be saved. Export what users call from pmemb/priors.py.
   Every method then fits it. For the shell, add it to ``--prior`` in cli/.
"""

from pmemb.model.priors.graph import MatchedGraph
from pmemb.model.priors.hierarchical import LearntNormal
from pmemb.model.priors.pretrained import MatchedPretrained
from pmemb.model.priors.prior import Function, Normal, Prior

SAVED_PRIORS: dict[str, type[Prior]] = {
    "Normal": Normal,
    "Function": Function,
    "Graph": MatchedGraph,
    "Hierarchical": LearntNormal,
    "Pretrained": MatchedPretrained,
}
