"""Letting near words share what the data have not shown of them.

Independent draws give two rare synonyms unrelated values in every direction that their few
occurrences leave open, and so put them too far apart. In real text, words that agree along some
axes tend to agree along the others.

So in each draw, K random axes cut the directions around the prior's mean into cones, and the words
of a cone take the same standard normal noise z. The cones do not depend on z, so each word's own
distribution is unchanged. Two words whose directions have the cosine c then have

    Corr(z, z') = P(same cone | c, K),

which rises with c and falls with K. K comes from the method of moments: it is the choice whose
chance is nearest to the correlation that well-observed neighbours show, in axes that had no part in
finding them. Sharing nothing is one of the choices, and stands unless that correlation is plainly
above zero.
"""

import numpy as np

CONE_COUNTS = 2 ** np.arange(3, 9)  # the choices; beyond the last, words share nothing
N_WORDS, N_AXES, N_TRIALS = 1000, 20, 4000


def cones_for(deviations: np.ndarray, variances: np.ndarray) -> int:
    """The number of cones at which near words share as much as they are seen to; zero for none.

    `deviations` are well-observed vectors less their mean, in their principal axes. Neighbours are
    found in every other axis, and their correlation is measured in the axes between. Were the
    vectors Normal, those would be independent.
    """
    words = np.unique(np.linspace(0, len(deviations) - 1, N_WORDS).astype(int))
    leading, sd = deviations[words, :N_AXES], np.sqrt(variances[:N_AXES])
    if leading.shape[1] < 4:
        return 0
    seen, unseen = _normalize(leading[:, ::2]), _normalize(leading[:, 1::2] / sd[1::2])
    cosines = seen @ seen.T - 2 * np.eye(len(words))
    correlations = np.vecdot(unseen, unseen[cosines.argmax(axis=1)])
    if correlations.mean() < 4 * correlations.std() / np.sqrt(len(words)):
        return 0
    # How near neighbours are when every axis is seen.
    whole = _normalize(deviations[words])
    nearness = (whole @ whole.T - 2 * np.eye(len(words))).max(axis=1).mean()
    chances = np.array([_chance_of_sharing(nearness, int(n)) for n in CONE_COUNTS])
    if correlations.mean() < chances[-1] / 2:
        return 0
    return int(CONE_COUNTS[abs(chances - correlations.mean()).argmin()])


def cone_of(deviations: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Each word's cone in each draw: which of `axes` (draws, cones, dim) it faces most."""
    facing = deviations.astype(axes.dtype) @ axes.reshape(-1, axes.shape[-1]).T
    return facing.reshape(len(deviations), *axes.shape[:2]).argmax(axis=-1)


def _chance_of_sharing(cosine: float, n_cones: int) -> float:
    pair = np.array([[1, 0], [cosine, np.sqrt(max(1 - cosine**2, 0))]])
    first, second = cone_of(pair, np.random.default_rng(0).normal(size=(N_TRIALS, n_cones, 2)))
    return float((first == second).mean())


def _normalize(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)
