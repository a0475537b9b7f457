"""Compiling a graph to NumPy calls: the kernels do the heavy work, so no compiler is waited for."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pmemb.model.declaration import building_graphs

AFTER_THE_REST = 48.9  # in PyTensor's order of rewrites; any earlier, and it would undo ours


def compile_quickly(inputs: list[Any], outputs: list[Any]) -> Callable[..., Any]:
    """A function of arrays."""
    import pymc as pm

    with building_graphs():
        return pm.compile(inputs, outputs, mode=numpy_mode(), on_unused_input="ignore")


@cache
def numpy_mode() -> Any:
    """PyTensor's Python mode, without what it would run element by element.

    That is a fused loop, and any function that it knows no NumPy name for.
    """
    import pytensor.tensor as pt
    from pytensor.compile.mode import Mode
    from pytensor.graph.rewriting.basic import in2out, node_rewriter

    spelt_out = {
        pt.softplus: lambda x: pt.maximum(x, 0) + pt.log1p(pt.exp(-abs(x))),
        pt.log1mexp: lambda x: pt.where(x < -0.693, pt.log1p(-pt.exp(x)), pt.log(-pt.expm1(x))),
    }

    @node_rewriter(list(spelt_out))
    def in_numpy_terms(_: Any, node: Any) -> list[Any]:
        return [spelt_out[node.op](*node.inputs).astype(node.outputs[0].dtype)]

    mode = Mode("py", "fast_run").excluding("fusion", "inplace")
    return mode.register((in2out(in_numpy_terms), AFTER_THE_REST))
