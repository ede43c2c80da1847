"""Named bundles of arrays and scalars, which pass between Python and kernels as a single pointer.

A bundle is a table of two words per field: an array's address and length, or a scalar's value. Passing one costs the
same however much it holds, and both sides can assign its scalars. Kernels see its arrays as spans, which have `size`
and take only plain non-negative indices; NUMBA_BOUNDSCHECK=1 checks them.
"""

import ctypes
import functools
import operator
from typing import Annotated, Any, ClassVar, TypeAlias, get_args, get_origin

import numpy as np
from llvmlite import ir
from numba import from_dtype
from numba.core import cgutils, types
from numba.core.imputils import lower_builtin, lower_getattr, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global, signature
from numba.extending import NativeValue, models, register_model, type_callable, unbox

Reals: TypeAlias = Annotated[np.ndarray, "real"]
"""float32 or float64, as the bundle was made."""
Float32s: TypeAlias = Annotated[np.ndarray, np.float32]
Float64s: TypeAlias = Annotated[np.ndarray, np.float64]
Int32s: TypeAlias = Annotated[np.ndarray, np.int32]
Int64s: TypeAlias = Annotated[np.ndarray, np.int64]
UInt8s: TypeAlias = Annotated[np.ndarray, np.uint8]
UInt16s: TypeAlias = Annotated[np.ndarray, np.uint16]
UInt32s: TypeAlias = Annotated[np.ndarray, np.uint32]

CACHE_LINE = 64
_WORD = ir.IntType(64)


def _address(array: np.ndarray) -> int:
    if array.size and array.flags.writeable:  # several times quicker, which small calls notice
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    return array.ctypes.data


def aligned_zeros(size: int, dtype: Any) -> np.ndarray:
    """Zeros that share no cache line with other data, nor the neighbouring line that processors fetch with it."""
    margin, length = 2 * CACHE_LINE, size * np.dtype(dtype).itemsize
    raw = np.zeros(length + 2 * margin, np.uint8)
    start = -_address(raw) % margin
    return raw[start : start + length].view(dtype)


class _Scalar:
    def __init__(self, word: int, view: str) -> None:
        self._word, self._view = word, view

    def __get__(self, bundle: "Bundle", owner: type) -> Any:
        return bundle.__dict__[self._view][self._word]

    def __set__(self, bundle: "Bundle", value: float) -> None:
        bundle.__dict__[self._view][self._word] = value


class _Reference:
    """An array, a bundle or a list of bundles. The value stays in the instance's dict, which keeps it alive."""

    def __init__(self, word: int, name: str, annotation: Any) -> None:
        self._word, self._name = word, name
        self._dtype_for = functools.cache(functools.partial(_dtype, annotation))

    def __set__(self, bundle: "Bundle", value: Any) -> None:
        bundle.__dict__[self._name] = value
        if isinstance(value, Bundle):
            bundle._words[self._word] = value.address
            return
        if isinstance(value, list):
            value = bundle.__dict__[f"_{self._name}"] = np.array([item.address for item in value], np.int64)
        elif value.dtype != self._dtype_for(bundle.real) or not value.flags.c_contiguous:
            raise TypeError(f"{type(bundle).__name__}.{self._name} cannot take this array of {value.dtype}")
        bundle._words[self._word], bundle._words[self._word + 1] = _address(value), value.size


class Bundle:
    """Subclass it with annotated fields: int, float, an array alias, a bundle, or a list of bundles.

    A field that is not given starts as zero or empty.
    """

    fields: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        cls.fields = dict(cls.__annotations__)
        for position, (name, annotation) in enumerate(cls.fields.items()):
            view = {int: "_words", float: "_floats"}.get(annotation)
            setattr(cls, name, _Scalar(2 * position, view) if view else _Reference(2 * position, name, annotation))

    def __init__(self, real: np.dtype, **values: Any) -> None:
        table = aligned_zeros(2 * len(self.fields), np.int64)
        self.real = real
        self.address = _address(table)
        self._words, self._floats = table.data, table.view(np.float64).data
        self._numba_type_ = _bundle_type(type(self), real)
        for name, value in values.items():
            vars(type(self))[name].__set__(self, value)


def _dtype(annotation: Any, real: np.dtype) -> np.dtype:
    element = get_args(annotation)[1]
    return real if isinstance(element, str) else np.dtype(element)


class Span(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Span({dtype})")


class BundleType(types.Type):
    def __init__(self, bundle_class: type[Bundle], real: np.dtype) -> None:
        self.bundle_class, self.real = bundle_class, real
        super().__init__(f"{bundle_class.__module__}.{bundle_class.__name__}({real})")

    def field_type(self, name: str) -> Any:
        annotation = self.bundle_class.fields[name]
        if annotation in (int, float):
            return types.int64 if annotation is int else types.float64
        if get_origin(annotation) is Annotated:
            return Span(from_dtype(_dtype(annotation, self.real)))
        if get_origin(annotation) is list:
            return Span(_bundle_type(get_args(annotation)[0], self.real))
        return _bundle_type(annotation, self.real)


_bundle_type: Any = functools.cache(BundleType)


@register_model(BundleType)
class _BundleModel(models.PrimitiveModel):
    def __init__(self, manager: Any, bundle_type: BundleType) -> None:
        super().__init__(manager, bundle_type, _WORD.as_pointer())


@register_model(Span)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, span: Span) -> None:
        super().__init__(manager, span, [("data", types.CPointer(span.dtype)), ("size", types.int64)])


@unbox(BundleType)
def _unbox(bundle_type: BundleType, bundle: Any, c: Any) -> Any:
    boxed = c.pyapi.object_getattr_string(bundle, "address")
    address = c.pyapi.long_as_voidptr(boxed)
    c.pyapi.decref(boxed)
    return NativeValue(c.builder.bitcast(address, _WORD.as_pointer()))


@infer_getattr
class _BundleAttributes(AttributeTemplate):
    key = BundleType

    def generic_resolve(self, bundle_type: BundleType, name: str) -> Any:
        return bundle_type.field_type(name) if name in bundle_type.bundle_class.fields else None


@infer_getattr
class _SpanAttributes(AttributeTemplate):
    key = Span

    def resolve_size(self, span: Span) -> Any:
        return types.int64


@infer_global(operator.getitem)
@infer_global(operator.setitem)
class _SpanIndexing(AbstractTemplate):
    def generic(self, arguments: tuple[Any, ...], keywords: Any) -> Any:
        span, index, *value = arguments
        if not (isinstance(span, Span) and isinstance(index, types.Integer)):
            return None
        return (
            signature(types.void, span, types.int64, span.dtype) if value else signature(span.dtype, span, types.int64)
        )


def _field_pointer(context: Any, builder: Any, bundle_type: BundleType, bundle: Any, name: str) -> Any:
    word = builder.gep(bundle, [_WORD(2 * list(bundle_type.bundle_class.fields).index(name))])
    return builder.bitcast(word, context.get_value_type(bundle_type.field_type(name)).as_pointer())


@lower_getattr_generic(BundleType)
def _get_field(context: Any, builder: Any, bundle_type: BundleType, bundle: Any, name: str) -> Any:
    return builder.load(_field_pointer(context, builder, bundle_type, bundle, name))


@lower_setattr_generic(BundleType)
def _set_field(context: Any, builder: Any, sig: Any, arguments: Any, name: str) -> None:
    value = context.cast(builder, arguments[1], sig.args[1], sig.args[0].field_type(name))
    builder.store(value, _field_pointer(context, builder, sig.args[0], arguments[0], name))


@type_callable(len)
def _type_length(context: Any) -> Any:
    return lambda span: types.int64 if isinstance(span, Span) else None


@lower_builtin(len, Span)
def _span_length(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], 1)


@lower_getattr(Span, "size")
def _span_size(context: Any, builder: Any, span_type: Span, span: Any) -> Any:
    return builder.extract_value(span, 1)


def element_pointer(context: Any, builder: Any, container_type: Any, container: Any, index: Any, count: int = 1) -> Any:
    """The address of `count` elements of a span or a flat array, from `index` on."""
    if isinstance(container_type, Span):
        data, size = builder.extract_value(container, 0), builder.extract_value(container, 1)
    else:
        array = context.make_array(container_type)(context, builder, container)
        data, size = array.data, array.nitems
    if context.enable_boundscheck and count:
        for edge in (index, builder.add(index, _WORD(count - 1))):
            cgutils.do_boundscheck(context, builder, edge, size)
    return builder.gep(data, [index])


@lower_builtin(operator.getitem, Span, types.Integer)
def _get_item(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
    return context.unpack_value(builder, sig.return_type, element_pointer(context, builder, sig.args[0], *arguments))


@lower_builtin(operator.setitem, Span, types.Integer, types.Any)
def _set_item(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
    pointer = element_pointer(context, builder, sig.args[0], *arguments[:2])
    context.pack_value(builder, sig.args[2], arguments[2], pointer)
    return context.get_dummy_value()
