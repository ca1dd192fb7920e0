"""Translates a kernel module to LLVM IR: `python -m mrtools.jit.compiler MODULE OUTPUT_PATH`.

This patches Numba and uses its internals. So Numba's version is pinned, and this module runs only
as a subprocess of `ir_files.build_stale_ir`, which configures Numba through the environment.
"""

import importlib
import itertools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
from numba import cfunc, from_dtype, njit, types
from numba.cpython import slicing
from numba.extending import intrinsic, register_jitable
from numba.np.arrayobj import populate_array

from mrtools.jit import decorators, intrinsics
from mrtools.jit.loader import ERROR_RESULT, SYMBOL_PREFIX
from mrtools.storage.atomic import write_atomically

# With no reference counting and no ZeroDivisionError, the code needs no Numba runtime.
_NUMBA_OPTIONS = {"_nrt": False, "error_model": "numpy"}


def _get_numba_type(annotation: Any) -> Any:
    if annotation in (int, bool):
        return types.int64
    if annotation in decorators.ARRAY_DTYPES:
        item_type = from_dtype(decorators.ARRAY_DTYPES[annotation])
        return types.Array(item_type, 1, "C", readonly=annotation == decorators.Text)
    return types.BaseTuple.from_types(_get_numba_member_types(annotation), annotation)


def _get_numba_member_types(owner: Any) -> list[Any]:
    return [_get_numba_type(hint) for hint in decorators.get_member_types(owner).values()]


def _emit_argument(context: Any, builder: Any, numba_type: Any, integers: Iterator[Any]) -> Any:
    """Emit code that rebuilds an argument from the `integers` that `decorators` flattened it to."""
    if isinstance(numba_type, types.BaseTuple):
        members = [_emit_argument(context, builder, member, integers) for member in numba_type]
        return context.make_tuple(builder, numba_type, members)
    if not isinstance(numba_type, types.Array):
        return next(integers)
    array = context.make_array(numba_type)(context, builder)
    item_size = context.get_constant(types.intp, numba_type.dtype.bitwidth // 8)
    data = builder.inttoptr(next(integers), array.data.type)
    populate_array(array, data, [next(integers)], [item_size], item_size, meminfo=None)
    return array._getvalue()


def _compile_kernel(function: Callable[..., int]) -> Any:
    """Return an LLVM module that exports `function` with the loader's calling convention."""
    signature = types.int64(*_get_numba_member_types(function))
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_NUMBA_OPTIONS}
    compiled = njit(signature, **options)(function).overloads[signature.args]

    def emit_call(context: Any, builder: Any, _: Any, values: Any) -> Any:
        indexes = (context.get_constant(types.intp, index) for index in itertools.count())
        integers = (builder.load(builder.gep(values[0], [index])) for index in indexes)
        arguments = [_emit_argument(context, builder, arg, integers) for arg in signature.args]
        context.add_linking_libs([compiled.library])
        status, result = context.call_internal_no_propagate(
            builder, compiled.fndesc, signature, arguments
        )
        return builder.select(status.is_error, result.type(ERROR_RESULT), result)

    @intrinsic
    def call_function(_: Any, pointer: Any) -> Any:
        return types.int64(pointer), emit_call

    entry_signature = types.int64(types.CPointer(types.int64))
    entry_point = cfunc(entry_signature, **_NUMBA_OPTIONS)(lambda pointer: call_function(pointer))
    module = llvm.parse_assembly(entry_point.inspect_llvm())
    for symbol in module.functions:
        if symbol.name == entry_point.native_name:
            symbol.name = SYMBOL_PREFIX + function.__name__
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
    return module


def compile_module(module_name: str) -> str:
    """Return the IR of all the kernels that the module `module_name` defines."""
    intrinsics.register_primitives()
    # No kernel uses negative indexes, and supporting them would cost a quarter of the run time.
    slicing.fix_index = lambda builder, index, size: index
    # Unrolling loops of unknown length enlarges the IR, which every cold start then has to compile.
    llvm.set_option("", "-unroll-runtime=false")
    importlib.import_module(module_name)
    for function in decorators.HELPERS:
        register_jitable(forceinline=True, **_NUMBA_OPTIONS)(function)
    kernels = [function for function in decorators.KERNELS if function.__module__ == module_name]
    library, *other_modules = map(_compile_kernel, kernels)
    for module in other_modules:
        library.link_in(module)
    # Dead code elimination removes the calls into CPython on Numba's unreachable error paths.
    machine = llvm.Target.from_default_triple().create_target_machine()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    passes.getModulePassManager().run(library, passes)
    return str(library)


def main(module_name: str, output_path: Path) -> None:
    output_path.parent.mkdir(exist_ok=True)
    ir = compile_module(module_name)
    with write_atomically(output_path) as temporary_path:
        temporary_path.write_text(ir, "utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
