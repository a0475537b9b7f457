from . import plots as plots
from . import stability as stability
from .corpus.corpus import Corpus as Corpus
from .corpus.read import read_corpus as read_corpus
from .counts.counting import count_pairs as count_pairs
from .counts.pairs import PairCounts as PairCounts
from .errors import PmembError as PmembError
from .errors import PmembWarning as PmembWarning
from .evaluate.calibration import check_calibration as check_calibration
from .evaluate.comparison import compare_models as compare_models
from .evaluate.simulation import cooccurrence_divergence as cooccurrence_divergence
from .evaluate.simulation import simulate as simulate
from .inference.advi import fit_advi as fit_advi
from .inference.bootstrap.fit import fit_bootstrap as fit_bootstrap
from .inference.laplace.fit import fit_laplace as fit_laplace
from .inference.map import fit_map as fit_map
from .inference.nuts import fit_nuts as fit_nuts
from .loading import load as load
from .model.blocks import sgns_likelihood as sgns_likelihood
from .model.blocks import triangular_embedding as triangular_embedding
from .posterior.fit import Fit as Fit
from .posterior.results import table as table
from .sgns import SGNS as SGNS
from .variation.groups import Groups as Groups
from .variation.groups import fit_groups as fit_groups

__version__: str
