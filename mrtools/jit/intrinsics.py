"""Implements `primitives` as LLVM instructions, none of which is specific to one architecture."""

import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from mrtools.jit import primitives
from mrtools.jit.primitives import VECTOR_SIZE

I1, I8, I32, I64 = map(ir.IntType, (1, 8, 32, 64))
VECTOR = ir.VectorType(I8, VECTOR_SIZE)


class ByteVectorType(types.Type):
    pass


@register_model(ByteVectorType)
class ByteVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


_RETURN_TYPES = {
    int: types.int64,
    None: types.none,
    primitives.ByteVector: ByteVectorType("ByteVector"),
}


class Emitter:
    """Has an `emit_NAME` method for each primitive NAME, which takes its arguments as IR values."""

    def __init__(self, context: Any, builder: Any) -> None:
        self._context = context
        self._builder = builder

    def emit_match_range(self, vector: Any, low: Any, high: Any) -> Any:
        builder = self._builder
        distances = builder.sub(vector, self._broadcast_byte(low))
        matches = builder.icmp_unsigned(
            "<=", distances, self._broadcast_byte(builder.sub(high, low))
        )
        # Empty inline assembly is an optimisation barrier. Without it, LLVM may keep the mask as
        # a vector of 64 booleans, not in an integer register.
        mask = builder.bitcast(matches, I64)
        return builder.asm(ir.FunctionType(I64, [I64]), "", "=r,0", [mask], False)

    def emit_count_trailing_zeros(self, mask: Any) -> Any:
        return self._builder.cttz(mask, I1(0))

    def emit_count_set_bits(self, mask: Any) -> Any:
        return self._builder.ctpop(mask)

    def emit_get_high_bits(self, value: Any, bit_count: Any) -> Any:
        return self._builder.lshr(value, self._builder.sub(I64(64), bit_count))

    def emit_multiply_wrapping(self, left: Any, right: Any) -> Any:
        return self._builder.mul(left, right)

    def emit_swap_bytes(self, value: Any) -> Any:
        return self._builder.bswap(value)

    def emit_prefetch_item(self, array: Any, index: Any) -> None:
        builder = self._builder
        address = builder.bitcast(builder.gep(array.data, [index]), I8.as_pointer())
        arguments = [address, I32(0), I32(3), I32(1)]  # for reading, all cache levels, data
        signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        prefetch = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(prefetch, arguments)

    def emit_create_zero_vector(self) -> Any:
        return VECTOR(None)

    def emit_insert_byte(self, vector: Any, index: Any, byte: Any) -> Any:
        return self._builder.insert_element(vector, self._builder.trunc(byte, I8), index)

    def emit_load_vector_unchecked(self, text: Any, offset: Any) -> Any:
        return self._load_unaligned(text, offset, VECTOR, VECTOR_SIZE)

    def emit_load_uint64_unchecked(self, text: Any, offset: Any) -> Any:
        return self._load_unaligned(text, offset, I64, 8)

    def emit_copy_bytes_unchecked(
        self, target: Any, target_offset: Any, source: Any, source_offset: Any, size: Any
    ) -> None:
        target_address = self._get_address(target, target_offset, size)
        source_address = self._get_address(source, source_offset, size)
        cgutils.raw_memcpy(self._builder, target_address, source_address, size, 1)

    def _broadcast_byte(self, byte: Any) -> Any:
        vector = self.emit_insert_byte(VECTOR(None), I32(0), byte)
        return self._builder.shuffle_vector(vector, vector, ir.VectorType(I32, VECTOR_SIZE)(None))

    def _load_unaligned(self, array: Any, offset: Any, ir_type: Any, size: int) -> Any:
        address = self._get_address(array, offset, I64(size))
        return self._builder.load(self._builder.bitcast(address, ir_type.as_pointer()), align=1)

    def _get_address(self, array: Any, offset: Any, size: Any) -> Any:
        """Return the address of `size` > 0 bytes at `offset`. Checked mode checks both ends."""
        builder = self._builder
        if self._context.enable_boundscheck:
            for index in (offset, builder.add(offset, builder.sub(size, I64(1)))):
                cgutils.do_boundscheck(self._context, builder, index, array.nitems)
        return builder.gep(array.data, [offset])


def _register_primitive(primitive: Callable[..., Any], emit: Callable[..., Any]) -> None:
    python_signature = inspect.signature(primitive)

    def infer_signature(*argument_types: Any) -> Any:
        widened_types = (
            types.int64 if isinstance(numba_type, types.Integer) else numba_type
            for numba_type in argument_types
        )
        return _RETURN_TYPES[python_signature.return_annotation](*widened_types)

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            context.make_array(numba_type)(context, builder, value)
            if isinstance(numba_type, types.Array)
            else value
            for numba_type, value in zip(signature.args, values, strict=True)
        ]
        return emit(Emitter(context, builder), *operands) or context.get_dummy_value()

    infer_signature.pysig = python_signature  # type: ignore[attr-defined]
    type_callable(primitive)(lambda _: infer_signature)
    lower_builtin(primitive, types.VarArg(types.Any))(lower_call)


def register_primitives() -> None:
    """Make the primitives callable from code that Numba compiles."""
    for name, method in vars(Emitter).items():
        if name.startswith("emit_"):
            _register_primitive(getattr(primitives, name.removeprefix("emit_")), method)
