"""The kernels as PyTensor Ops, differentiable twice."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_funcify, numba_njit

from pmemb.model.likelihood.kernels import Kernel


class KernelOp(Op):
    """An Op on a kernel's counts.

    A ``pm.Model`` holds its counts, so there the kernel belongs to the Op. A compiled objective
    takes new counts at each call, so there the Op has none, and the kernel is its last input.
    """

    n_arrays: int

    def __init__(self, kernel: Kernel | None = None) -> None:
        self._kernel = kernel

    def evaluate(self, kernel: Kernel, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
        raise NotImplementedError

    def run(self, *inputs: Any) -> tuple[np.ndarray, ...]:
        kernel, (rho, alpha) = self._kernel or inputs[-1], inputs[:2]
        if (len(rho), len(alpha)) != kernel.shape:  # the kernels do not check bounds
            raise ValueError(f"The counts are {kernel.shape}, not {len(rho), len(alpha)}.")
        return self.evaluate(kernel, *inputs[: self.n_arrays])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        for output, value in zip(outputs, self.run(*inputs)):
            output[0] = value

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[place < self.n_arrays] * len(node.outputs) for place in range(len(node.inputs))]


class LogLikelihood(KernelOp):
    """(rho, alpha) -> the log-likelihood and its two gradients, which one sweep gives together."""

    n_arrays = 2

    def make_node(self, rho: Any, alpha: Any, *kernel: Any) -> Apply:
        rho, alpha = (pt.as_tensor(vectors).astype("float64") for vectors in (rho, alpha))
        return Apply(self, [rho, alpha, *kernel], [pt.dscalar(), rho.type(), alpha.type()])

    def evaluate(self, kernel: Kernel, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
        rho, alpha = arrays
        values, by_rho, by_alpha = kernel.gradient(rho, alpha)
        return np.asarray(values.sum()), np.asarray(by_rho, float), np.asarray(by_alpha, float)

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return [(), *arguments[-1][:2]]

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

    def evaluate(self, kernel: Kernel, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(np.asarray(part, float) for part in kernel.hessian_product(*arrays))

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return arguments[-1][:2]


# PyMC compiles to numba by default. The kernels run their own threads, so these step out to Python.
_SCALAR, _MATRIX = (numba.types.Array(numba.float64, ndim, "C") for ndim in (0, 2))


@numba_funcify.register(LogLikelihood)
def _log_likelihood_in_numba(op: LogLikelihood, **_: Any) -> Callable[..., Any]:
    def evaluate(rho: np.ndarray, alpha: np.ndarray) -> Any:
        return op.run(rho, alpha)

    def call(rho: np.ndarray, alpha: np.ndarray) -> Any:
        with numba.objmode(value=_SCALAR, by_rho=_MATRIX, by_alpha=_MATRIX):
            value, by_rho, by_alpha = evaluate(rho, alpha)
        return value, by_rho, by_alpha

    return numba_njit(call)


@numba_funcify.register(HessianProduct)
def _hessian_product_in_numba(op: HessianProduct, **_: Any) -> Callable[..., Any]:
    def product(*vectors: np.ndarray) -> Any:
        return op.run(*vectors)

    def call(rho: np.ndarray, alpha: np.ndarray, d_rho: np.ndarray, d_alpha: np.ndarray) -> Any:
        with numba.objmode(by_rho=_MATRIX, by_alpha=_MATRIX):
            by_rho, by_alpha = product(rho, alpha, d_rho, d_alpha)
        return by_rho, by_alpha

    return numba_njit(call)
