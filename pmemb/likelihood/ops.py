"""The kernels as PyTensor Ops, differentiable twice."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_funcify, numba_njit

from pmemb.likelihood.kernels import Kernel


class LogLikelihood(Op):
    """(rho, alpha) -> the log-likelihood and its two gradients, which one sweep gives together."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    def make_node(self, rho: Any, alpha: Any) -> Apply:
        inputs = [pt.as_tensor(vectors).astype("float64") for vectors in (rho, alpha)]
        return Apply(self, inputs, [pt.dscalar(), *(vectors.type() for vectors in inputs)])

    def evaluate(self, rho: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, ...]:
        if (len(rho), len(alpha)) != self.kernel.shape:  # the kernels do not check bounds
            raise ValueError(f"The counts are {self.kernel.shape}, not {len(rho), len(alpha)}.")
        values, by_rho, by_alpha = self.kernel.gradient(rho, alpha)
        return np.asarray(values.sum()), by_rho, by_alpha

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        outputs[0][0], outputs[1][0], outputs[2][0] = self.evaluate(*inputs)

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return [(), *arguments[-1]]

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        connected = [not isinstance(part.type, DisconnectedType) for part in cotangents]
        terms = []
        if connected[0]:
            terms.append([cotangents[0] * gradient for gradient in outputs[1:]])
        if any(connected[1:]):
            direction = [
                part if is_connected else pt.zeros_like(vectors)
                for part, is_connected, vectors in zip(cotangents[1:], connected[1:], inputs)
            ]
            terms.append(HessianProduct(self)(*inputs, *direction))
        return [pt.add(*parts) for parts in zip(*terms)]


class HessianProduct(Op):
    """(rho, alpha, d_rho, d_alpha) -> the log-likelihood's Hessian times that direction."""

    def __init__(self, likelihood: LogLikelihood) -> None:
        self.likelihood = likelihood

    def make_node(self, *vectors: Any) -> Apply:
        inputs = [pt.as_tensor(part) for part in vectors]
        return Apply(self, inputs, [inputs[0].type(), inputs[1].type()])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        outputs[0][0], outputs[1][0] = self.likelihood.kernel.hessian_product(*inputs)

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return arguments[-1][:2]


# PyMC compiles to numba by default. The kernels run their own threads, so these step out to Python.
_SCALAR, _MATRIX = (numba.types.Array(numba.float64, ndim, "C") for ndim in (0, 2))


@numba_funcify.register(LogLikelihood)
def _log_likelihood_in_numba(op: LogLikelihood, **_: Any) -> Callable[..., Any]:
    def evaluate(rho: np.ndarray, alpha: np.ndarray) -> Any:
        return op.evaluate(rho, alpha)

    def call(rho: np.ndarray, alpha: np.ndarray) -> Any:
        with numba.objmode(value=_SCALAR, by_rho=_MATRIX, by_alpha=_MATRIX):
            value, by_rho, by_alpha = evaluate(rho, alpha)
        return value, by_rho, by_alpha

    return numba_njit(call)


@numba_funcify.register(HessianProduct)
def _hessian_product_in_numba(op: HessianProduct, **_: Any) -> Callable[..., Any]:
    def product(*vectors: np.ndarray) -> Any:
        return op.likelihood.kernel.hessian_product(*vectors)

    def call(rho: np.ndarray, alpha: np.ndarray, d_rho: np.ndarray, d_alpha: np.ndarray) -> Any:
        with numba.objmode(by_rho=_MATRIX, by_alpha=_MATRIX):
            by_rho, by_alpha = product(rho, alpha, d_rho, d_alpha)
        return by_rho, by_alpha

    return numba_njit(call)
