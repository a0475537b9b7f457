"""A hint to the processor, for loops that know where they will read next and it cannot guess."""

from typing import Any

from pmemb.jit import Function, Kernel


def _as_intrinsic(typing: Function) -> Any:
    import numba.extending

    return (lambda *_: None) if numba.config.DISABLE_JIT else numba.extending.intrinsic(typing)


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """In a kernel, start loading ``array[index]`` into the cache. Any index is harmless."""
    import numba
    from llvmlite import ir
    from numba.core import cgutils

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        options = [cgutils.int32_t(value) for value in (0, 3, 1)]  # to read, to keep, as data
        kind = ir.FunctionType(ir.VoidType(), [part.type for part in (address, *options)])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, *options])

    return numba.void(array, numba.int64), build


prefetch = Kernel(_prefetch, _as_intrinsic)
