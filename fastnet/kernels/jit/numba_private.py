"""All that rests on Numba's private names: teaching it the kernels' language, compiling, and restoring code.

Only `linker.py` imports this, and only when the first kernel is needed.
"""

import ctypes
import math
import operator
import pickle
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple, get_args, get_origin

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, compiler, event, imputils, lowering, serialize, typed_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import register_pass
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typeconv import Conversion
from numba.core.typing import templates

from . import declare, emit
from .declare import Role
from .types import (
    ONE_LANE,
    REAL,
    REGISTERS,
    Constant,
    Lanes,
    Matrix,
    Pointer,
    PythonObject,
    Struct,
    Vector,
    hints_of,
    is_kind,
    scalar_dtype,
)

# The lock itself: Ctrl-C could leave Numba's Python wrapper without releasing it.
compiler_lock = global_compiler_lock._lock


# Types


class VectorType(types.Type):
    def __init__(self) -> None:
        self.real, self.ir_type = numba.from_dtype(REAL.get()), emit.vector_type()
        super().__init__(f"Vector({self.real}, {REGISTERS.get()})")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


class PointerType(types.CPointer):
    def __init__(self, item: Any) -> None:
        super().__init__(item)
        self.name = f"Pointer({item})"


class StructType(types.Type):
    """The address of a struct, or of the first in a row of them."""

    def __init__(self, cls: type[Struct]) -> None:
        self.cls = cls
        super().__init__(f"{cls.__module__}.{cls.__name__}({REAL.get()})")  # types of one name count as equal


class ConstantType(types.Type):
    def __init__(self, value: Constant) -> None:
        self.value = value
        super().__init__(f"{type(value).__name__}({value.key})")


class ObjectType(types.Type):
    def __init__(self) -> None:
        super().__init__("PythonObject")


def _numba_type(hint: Any) -> Any:
    origin = get_origin(hint)
    if hint in (Vector, Lanes):
        return types.float64 if ONE_LANE.get() else VectorType()
    if origin is Pointer:
        return PointerType(_numba_type(get_args(hint)[0]))
    if origin is Sequence:
        return _numba_type(get_args(hint)[0])
    if is_kind(hint, Struct):
        return StructType(hint)
    if hint is PythonObject:
        return ObjectType()
    return types.none if hint is type(None) else numba.from_dtype(scalar_dtype(hint, REAL.get()))


@extending.register_model(VectorType)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.ir_type)


extending.register_model(PointerType)(extending.models.PointerModel)
for _opaque in (StructType, ConstantType, ObjectType):
    extending.register_model(_opaque)(extending.models.OpaqueModel)


@extending.unbox(StructType)
def _unbox_struct(kind: Any, struct: Any, unboxer: Any) -> Any:
    builder, api = unboxer.builder, unboxer.pyapi
    view = api.alloca_buffer()
    failed = builder.icmp_signed("!=", api.get_buffer(struct, view), emit.INT32(0))
    address = emit.load(builder, view, emit.ADDRESS)  # `buf` is the first member of Py_buffer
    with builder.if_then(builder.not_(failed)):
        api.release_buffer(view)
    return extending.NativeValue(address, is_error=failed)


@extending.unbox(ObjectType)
def _unbox_object(kind: Any, address: Any, unboxer: Any) -> Any:
    return extending.NativeValue(address)


# Operators and attributes


def _define(function: Any, type_call: Any, kinds: tuple[Any, ...], emit_call: Any) -> None:
    """Teach Numba calls of a function. `type_call` gives their signature, or None to leave them to others."""
    members = {"key": function, "generic": lambda self, arguments, keywords: type_call(*arguments)}
    templates.infer_global(function, types.Function(type("Template", (templates.AbstractTemplate,), members)))
    extending.lower_builtin(function, *kinds)(emit_call)


def _define_operator(operations: Sequence[Any], kinds: tuple[Any, ...], type_call: Any, emit_call: Any) -> None:
    for operation in operations:
        _define(operation, type_call, kinds, emit_call)


def _type_arithmetic(left: Any, right: Any) -> Any:
    vector = left if isinstance(left, VectorType) else right
    return vector(vector, vector) if isinstance(vector, VectorType) else None


def _emit_arithmetic(instruction: str) -> Any:
    return lambda context, builder, call, values: getattr(builder, instruction)(*values)


for _instruction, _operations in {
    "fadd": (operator.add, operator.iadd),
    "fsub": (operator.sub, operator.isub),
    "fmul": (operator.mul, operator.imul),
    "fdiv": (operator.truediv, operator.itruediv),
}.items():
    _define_operator(_operations, (VectorType, VectorType), _type_arithmetic, _emit_arithmetic(_instruction))


@extending.lower_cast(types.Number, VectorType)
def _number_as_vector(context: Any, builder: Any, number: Any, vector: VectorType, value: Any) -> Any:
    return emit.splat(builder, context.cast(builder, value, number, vector.real))


_define_operator(
    (operator.add, operator.iadd),
    (PointerType, types.int64),
    lambda base, items: base(base, types.int64) if isinstance(base, PointerType) else None,
    lambda context, builder, call, values: builder.gep(values[0], [values[1]]),
)
_define_operator(
    (bool,),
    (PointerType,),
    lambda address: types.boolean(address) if isinstance(address, PointerType) else None,
    lambda context, builder, call, values: cgutils.is_not_null(builder, values[0]),
)

_CELL = types.UniTuple(types.int64, 2)


def _is_cell(owner: Any, index: Any) -> bool:
    return isinstance(owner, StructType) and owner.cls is Matrix and isinstance(index, types.BaseTuple)


def _cell_address(builder: Any, matrix: Any, index: Any) -> Any:
    return emit.matrix_address(builder, matrix, *cgutils.unpack_tuple(builder, index))


_define_operator(
    (operator.getitem,),
    (StructType, _CELL),
    lambda owner, index: VectorType()(owner, _CELL) if _is_cell(owner, index) else None,
    lambda context, builder, call, values: emit.load(builder, _cell_address(builder, *values)),
)
_define_operator(
    (operator.setitem,),
    (StructType, _CELL, VectorType),
    lambda owner, index, value: types.none(owner, _CELL, VectorType()) if _is_cell(owner, index) else None,
    lambda context, builder, call, values: emit.store(builder, _cell_address(builder, *values[:2]), values[2]),
)
_define_operator(
    (operator.getitem,),
    (StructType, types.int64),
    lambda first, n: first(first, types.int64) if isinstance(first, StructType) and not _is_cell(first, n) else None,
    lambda context, builder, call, values: builder.gep(
        values[0], [builder.mul(values[1], emit.INT64(ctypes.sizeof(call.args[0].cls)))]
    ),
)


@templates.infer_getattr
class _StructFields(templates.AttributeTemplate):
    key = StructType

    def generic_resolve(self, owner: StructType, name: str) -> Any:
        return _numba_type(hints_of(owner.cls)[name])


@extending.lower_getattr_generic(StructType)
def _read_field(context: Any, builder: Any, owner: StructType, address: Any, name: str) -> Any:
    return emit.field(builder, owner.cls, address, name)


@extending.lower_setattr_generic(StructType)
def _write_field(context: Any, builder: Any, call: Any, values: Any, name: str) -> None:
    builder.store(values[1], emit.field_address(builder, call.args[0].cls, values[0], name))


@extending.typeof_impl.register(Constant)
def _type_of_global(value: Constant, _: Any) -> ConstantType:
    return ConstantType(value)


@imputils.lower_constant(ConstantType)
def _lower_global(context: Any, *_: Any) -> Any:
    return context.get_dummy_value()


@templates.infer_getattr
class _ConstantAttributes(templates.AttributeTemplate):
    key = ConstantType

    def generic_resolve(self, owner: ConstantType, name: str) -> Any:
        return self.context.resolve_value_type(getattr(owner.value, name))


@extending.lower_getattr_generic(ConstantType)
def _read_attribute(context: Any, builder: Any, owner: ConstantType, dummy: Any, name: str) -> Any:
    value = getattr(owner.value, name)
    return context.get_dummy_value() if callable(value) else context.get_constant(numba.typeof(value), value)


# Compiling

# Passes for features that kernels do not use. They would take a third of the time.
_UNUSED_PASSES = {
    "WithLifting", "InlineClosureLikes", "RewriteSemanticConstants", "DeadBranchPrune", "GenericRewrites",
    "RewriteDynamicRaises", "MakeFunctionToJitFunction", "InlineInlinables", "FindLiterallyCalls", "LiteralUnroll",
    "LiteralPropagationSubPipelinePass", "InlineOverloads", "NopythonRewrites",
}  # fmt: skip


class _RolledLower(lowering.Lower):
    """Over rows of a few vectors, LLVM's unrolling costs more in set-up than it saves."""

    def pre_lower(self) -> None:
        super().pre_lower()
        self.function.attributes.add("optsize")


@register_pass(mutates_CFG=True, analysis_only=False)
class _RolledLowering(typed_passes.NativeLowering):
    _name = "fastnet_lowering"
    lowering_class = _RolledLower


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_RolledLowering if step is typed_passes.NativeLowering else step, description)
            for step, description in manager.passes
            if step.__name__ not in _UNUSED_PASSES
        ]
        manager.finalize()
        return [manager]


class Code(NamedTuple):
    """A compiled kernel in this process."""

    address: int
    call: Any  # from Python; None unless it is an entry
    owner: Any  # keeps the code alive


def _signature(function: Callable[..., Any], *given: Any) -> Any:
    """A parameter that is annotated with `Any` or a constant's class takes the type that is `given` for it."""
    *parameters, result = (hint for name, hint in hints_of(function).items() if name != "builder")
    is_open = [hint is Any or is_kind(hint, Constant) for hint in parameters]
    return _numba_type(result)(*(given[i] if is_open[i] else _numba_type(hint) for i, hint in enumerate(parameters)))


def _constants(kinds: Sequence[Any]) -> list[Constant]:
    return [kind.value for kind in kinds if isinstance(kind, ConstantType)]


def _njit(function: Any, constants: Sequence[Constant], **options: Any) -> Any:
    """Compile for the current dtype. Kernels never allocate, and never raise: a worker's exception would be lost."""
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    # Code cached by different processes meets in one linker, so each variant needs a name of its own.
    copy.__qualname__ = declare.symbol(function, constants).replace(".", "_")
    waiting = iter(constants)
    given = [ConstantType(next(waiting)) if is_kind(hint, Constant) else None for hint in hints_of(function).values()]
    if not options.get("parallel"):
        options |= {"pipeline_class": _Pipeline, "_nrt": False}
    compile_now = numba.njit(_signature(function, *given), error_model="numpy", no_cfunc_wrapper=True, **options)
    [result] = compile_now(copy).overloads.values()
    return result


class Compiler:
    """`link(function, constants)` must make a callee's code known under its symbol."""

    def __init__(self, link: Callable[[Callable[..., Any], Sequence[Constant]], Any]) -> None:
        self._link = link
        self._taught: set[Callable[..., Any]] = set()
        self._inlined: dict[str, Any] = {}

    def compile(self, function: Callable[..., Any], constants: Sequence[Constant]) -> Code:
        self.teach_all()
        result = _njit(function, constants, **declare.entry_options.get(function, {"no_cpython_wrapper": True}))
        address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
        return Code(address, result.entry_point if function in declare.entry_options else None, result)

    def teach_all(self) -> None:
        for declared in declare.roles.keys() - self._taught:
            self._teach(declared)

    def _teach(self, function: Callable[..., Any]) -> None:
        role = declare.roles[function]
        if role is Role.LANEWISE:
            emit_lanes = partial(_emit_lanewise, *declare.users_calls[function])
            _define(function, lambda *vectors: VectorType()(*vectors), (types.VarArg(types.Any),), emit_lanes)
        elif role is Role.ROWWISE:
            emit_row = partial(_emit_rowwise, *declare.users_calls[function])
            _define(function, lambda *_: _signature(function), (types.VarArg(types.Any),), emit_row)
        elif role is not Role.ENTRY:
            prepare = {Role.INLINE: self._compile_inline, Role.KERNEL: self._link}.get(role)

            def type_call(*arguments: Any) -> Any:
                if prepare:
                    prepare(function, _constants(arguments))
                return _signature(function, *arguments)

            emit_call = {Role.PRIMITIVE: _emit_primitive, Role.INLINE: self._emit_inline, Role.KERNEL: _emit_kernel}
            _define(function, type_call, (types.VarArg(types.Any),), partial(emit_call[role], function))
        self._taught.add(function)

    def _compile_inline(self, function: Callable[..., Any], constants: Sequence[Constant]) -> None:
        symbol = declare.symbol(function, constants)
        if symbol not in self._inlined:
            self._inlined[symbol] = _njit(function, constants, forceinline=True, no_cpython_wrapper=True)

    def _emit_inline(self, function: Callable[..., Any], context: Any, builder: Any, call: Any, values: Any) -> Any:
        result = self._inlined[declare.symbol(function, _constants(call.args))]
        context.add_linking_libs([result.library])
        return context.call_internal_no_propagate(builder, result.fndesc, call, values)[1]


def _emit_primitive(function: Callable[..., Any], context: Any, builder: Any, call: Any, values: Any) -> Any:
    arguments = zip(call.args, values, strict=True)
    result = function(builder, *(kind.value if isinstance(kind, ConstantType) else value for kind, value in arguments))
    return context.get_dummy_value() if result is None else result


def _emit_kernel(function: Callable[..., Any], context: Any, builder: ir.IRBuilder, call: Any, values: Any) -> Any:
    kind = context.call_conv.get_function_type(call.return_type, call.args)
    callee = cgutils.get_or_insert_function(builder.module, kind, declare.symbol(function, _constants(call.args)))
    return context.call_conv.call_function(builder, callee, call.return_type, call.args, values)[1]


def _emit_lanewise(compiled: Any, picks: Sequence[int], context: Any, builder: Any, call: Any, values: Any) -> Any:
    """A loop over the lanes, in float64, for LLVM to vectorise. An exception gives NaN."""
    [result] = compiled.overloads.values()
    context.add_linking_libs([result.library])
    kind, real, double = emit.vector_type(), call.return_type.real, types.float64
    *inputs, output = (
        builder.bitcast(emit.variable(builder, kind), kind.element.as_pointer()) for _ in range(len(picks) + 1)
    )
    for pick, address in zip(picks, inputs, strict=True):
        emit.store(builder, address, values[pick])
    with emit.hot_loop(builder, emit.INT64(kind.count)) as lane:
        items = [context.cast(builder, builder.load(builder.gep(address, [lane])), real, double) for address in inputs]
        status, item = context.call_internal_no_propagate(builder, result.fndesc, result.signature, items)
        item = builder.select(status.is_error, item.type(math.nan), item)
        builder.store(context.cast(builder, item, double, real), builder.gep(output, [lane]))
    return emit.load(builder, output)


def _emit_rowwise(compiled: Any, lengths: Sequence[int], context: Any, builder: Any, call: Any, values: Any) -> Any:
    [result] = compiled.overloads.values()
    context.add_linking_libs([result.library])
    arrays, size = [], emit.INT64(8)
    for kind, data, length in zip(result.signature.args, values, lengths, strict=False):
        array = context.make_array(kind)(context, builder)
        context.populate_array(
            array, data=data, shape=[emit.INT64(length)], strides=[size], itemsize=size, meminfo=None
        )
        arrays.append(array._getvalue())
    status, number = context.call_internal_no_propagate(builder, result.fndesc, result.signature, arrays)
    if len(arrays) < len(values):
        builder.store(number, values[-1])
    return builder.not_(status.is_error)


def external_names(code: Code) -> list[str]:
    """The functions that freshly compiled code calls by name."""
    return [function.name for function in code.owner.library._final_module.functions if function.is_declaration]


def dumps(code: Code) -> bytes:
    result = code.owner
    if code.call is None:
        return pickle.dumps((result.fndesc.llvm_func_name, result.library.serialize_using_object_code()))
    return serialize.dumps((None, result._reduce()))


def loads(stored: bytes) -> Code:
    name, state = pickle.loads(stored)
    context = cpu_target.target_context
    if name is not None:
        library = context.codegen().unserialize_library(state)
        return Code(library.get_pointer_to_function(name), None, library)
    rtsys.initialize(context)
    result = compiler.CompileResult._rebuild(context, *state)
    return Code(result.library.get_pointer_to_function(result.fndesc.llvm_func_name), result.entry_point, result)


def between_passes(callback: Callable[[Any], None]) -> AbstractContextManager[Any]:
    """A context in which `callback(event)` runs before and after each of Numba's passes."""
    members = {"on_start": staticmethod(callback), "on_end": staticmethod(callback)}
    return event.install_listener("numba:run_pass", type("Listener", (event.Listener,), members)())
