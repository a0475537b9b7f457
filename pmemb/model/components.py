"""The two pieces that SGNS is built from, for any ``pm.Model``; and the kernels as Ops."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_funcify, numba_njit

from pmemb.errors import InputError
from pmemb.model.counts.cells import Cells
from pmemb.model.kernels import Kernel, choose_likelihood, kernel_for


def triangular_embedding(
    name: str, *, scale: Any, anchors: Sequence[int | str] | np.ndarray, dims: tuple[str, str]
) -> Any:
    r"""Declare Normal(0, `scale`) vectors with their common rotation removed.

    The anchors' rows form a lower triangle :math:`L` with a positive diagonal,

    .. math:: L_{ii} \sim \text{scale} \cdot \chi_{d - i + 1}, \qquad i = 1, \dots, d,

    and every other entry is normal. By Bartlett's decomposition, anything that does not depend on
    rotation then has the prior, and so the posterior, that it has with unconstrained vectors.

    Parameters
    ----------
    name : str
        The free variables are ``{name}_free`` and ``{name}_chi2``.
    scale : float or scalar tensor
    anchors : sequence of int or str
        One row for each dimension, by position or by label. Words with many observations and
        unlike vectors sample best; `SGNS.anchors` is such a choice.
    dims : (str, str)
        The model's coordinates for the words and for the dimensions.

    Returns
    -------
    TensorVariable
        A deterministic of shape (words, dimensions).
    """
    coords = pm.modelcontext(None).coords
    if len(dims) != 2 or any(coords.get(dim) is None for dim in dims):
        raise InputError(f"dims must name two of the model's coords, {list(coords)}, not {dims}.")
    words, dim = list(coords[dims[0]]), len(coords[dims[1]])
    order = pm.Data(f"{name}_order", triangular_order(words, dim, anchors))
    rows, columns = np.tril_indices(len(words), -1, dim)
    diagonal = np.arange(dim)
    free = pm.Normal(f"{name}_free", 0, scale, shape=len(rows))
    chi2 = pm.ChiSquared(f"{name}_chi2", nu=dim - diagonal, shape=dim)
    triangle = pt.zeros((len(words), dim))[rows, columns].set(free)
    triangle = triangle[diagonal, diagonal].set(scale * pt.sqrt(chi2))
    return pm.Deterministic(name, pt.specify_shape(triangle[order], (len(words), dim)), dims=dims)


def triangular_order(words: list[Any], dim: int, anchors: Any) -> np.ndarray:
    """Each word's row in the triangle: the anchors come first, in their given order."""
    rows = [words.index(a) if isinstance(a, str) and a in words else a for a in anchors]
    if len(rows) != dim or len(set(rows) & set(range(len(words)))) != dim:
        raise InputError(
            f"anchors must be {dim} distinct words, or positions under {len(words)}, one for "
            f"each dimension, not {list(anchors)}."
        )
    return np.argsort([*rows, *np.delete(np.arange(len(words)), rows)])


def sgns_likelihood(
    name: str, rho: Any, alpha: Any, counts: Cells, *, likelihood: str = "auto"
) -> Any:
    r"""Observe pair counts under skip-gram with negative sampling.

    .. math:: \sum_{w,v} n^+_{wv} \log \sigma(\rho_w^\top \alpha_v)
              + n^-_{wv} \log \sigma(-\rho_w^\top \alpha_v)

    Parameters
    ----------
    name : str
    rho, alpha : tensor
        A row for each word, and for each context, of `counts`.
    counts : PairCounts
    likelihood : {"auto", "binomial", "kernel"}
        ``"binomial"`` is an observed variable on the non-empty cells, which ArviZ's predictive
        checks and ``loo`` can use; it needs whole numbers. ``"kernel"`` is a potential on the
        tuned kernels. ``"auto"`` takes the first for small whole-number counts.

    Returns
    -------
    TensorVariable
    """
    rho, alpha = (pt.as_tensor(side, allow_xtensor_conversion=True) for side in (rho, alpha))
    for side, vectors, size in zip(["rho", "alpha"], [rho, alpha], counts.shape):
        if vectors.ndim != 2 or vectors.type.shape[0] not in (None, size):
            raise InputError(f"{side} has shape {vectors.type.shape}; give it {size} rows.")
    if choose_likelihood(counts, likelihood) == "kernel":
        return pm.Potential(name, LogLikelihood(kernel_for(counts))(rho, alpha)[0])
    dims, (pattern, positives) = f"{name}_cell", counts.observed()
    flat = np.ravel_multi_index(pattern.tocoo().coords, counts.shape)
    position, trials, observed = (
        pm.Data(f"{name}_{key}", values.astype(np.int32), dims=dims)
        for key, values in [("position", flat), ("trials", pattern.data), ("positives", positives)]
    )
    logits = (rho @ alpha.T).ravel()[position]
    return pm.Binomial(name, n=trials, logit_p=logits, observed=observed, dims=dims)


class KernelOp(Op):
    """A kernel's method as a PyTensor Op, whose first `n_arrays` inputs are matrices.

    A ``pm.Model`` holds its counts, so there the kernel belongs to the Op. A compiled objective
    takes new counts at each call, so there the Op has none, and the kernel is its last input.
    """

    n_arrays: int
    evaluate: Callable[..., tuple]

    def __init__(self, kernel: Kernel | None = None) -> None:
        self._kernel = kernel

    def run(self, inputs: Sequence[Any]) -> tuple[np.ndarray, ...]:
        kernel, (rho, alpha) = self._kernel or inputs[-1], inputs[:2]
        if (len(rho), len(alpha)) != kernel.shape:  # the kernels do not check bounds
            raise ValueError(f"The counts are {kernel.shape}, not {len(rho), len(alpha)}.")
        results = self.evaluate(kernel, *inputs[: self.n_arrays])
        return tuple(np.asarray(result, float) for result in results)

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        for output, value in zip(outputs, self.run(inputs)):
            output[0] = value

    def infer_shape(self, *arguments: Any) -> list[Any]:
        *_, node, (rho, alpha, *_) = arguments
        return [rho, alpha] if len(node.outputs) == 2 else [(), rho, alpha]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[place < self.n_arrays] * len(node.outputs) for place in range(len(node.inputs))]


class LogLikelihood(KernelOp):
    """(rho, alpha) -> the log-likelihood and its two gradients, which one sweep gives together."""

    n_arrays = 2

    def make_node(self, rho: Any, alpha: Any, *kernel: Any) -> Apply:
        rho, alpha = (pt.as_tensor(vectors).astype("float64") for vectors in (rho, alpha))
        return Apply(self, [rho, alpha, *kernel], [pt.dscalar(), rho.type(), alpha.type()])

    def evaluate(self, kernel: Kernel, rho: np.ndarray, alpha: np.ndarray) -> tuple:
        values, by_rho, by_alpha = kernel.gradient(rho, alpha)
        return values.sum(), by_rho, by_alpha

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        rho, alpha, *kernel = inputs
        connected = [not isinstance(part.type, DisconnectedType) for part in cotangents]
        terms = []
        if connected[0]:
            terms.append([cotangents[0] * gradient for gradient in outputs[1:]])
        if any(connected[1:]):
            direction = [
                part if is_connected else pt.zeros_like(vectors)
                for part, is_connected, vectors in zip(cotangents[1:], connected[1:], inputs)
            ]
            terms.append(HessianProduct(self._kernel)(rho, alpha, *direction, *kernel))
        return [pt.add(*parts) for parts in zip(*terms)] + [disconnected_type() for _ in kernel]


class HessianProduct(KernelOp):
    """(rho, alpha, d_rho, d_alpha) -> the log-likelihood's Hessian times that direction."""

    n_arrays = 4

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(inputs), [inputs[0].type(), inputs[1].type()])

    def evaluate(self, kernel: Kernel, *vectors: np.ndarray) -> tuple:
        return kernel.hessian_product(*vectors)


@numba_funcify.register(KernelOp)
def _in_numba(op: KernelOp, node: Apply, **_: Any) -> Callable[..., Any]:
    """PyMC compiles to numba. The kernels run their own threads, so this steps out to Python."""
    types = numba.types.Tuple([numba.types.Array(numba.float64, v.ndim, "C") for v in node.outputs])
    run = op.run

    def call(*inputs: np.ndarray) -> Any:
        with numba.objmode(outputs=types):
            outputs = run(inputs)
        return outputs

    return numba_njit(call)
