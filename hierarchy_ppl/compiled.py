"""Numba decorators that compile little, with a disk cache that notices any edit that matters."""

import hashlib
import inspect
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import EnumMeta
from functools import cache, partial, wraps
from itertools import accumulate
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core import cgutils, compiler, event
from numba.core.caching import FunctionCache, NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.imputils import impl_ret_borrowed
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    as_numba_type,
    infer_getattr,
    is_jitted,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)
from tqdm import tqdm

Function = TypeVar("Function", bound=Callable[..., Any])
# Numba has its own code for what these offer, and does not compile theirs.
_LIBRARIES = {"numba", "numpy", *sys.stdlib_module_names}
_OWN_SOURCE = Path(__file__).read_bytes()  # which shapes the code of inner functions
_MOST_FIELDS_BY_VALUE = 6
_SECONDS_UNANNOUNCED = 1.0


def _names_in(code: CodeType) -> set[str]:
    nested = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*nested)


def _look_up(names: list[str], scope: dict[str, Any], within: tuple[str, ...] = ()) -> list[object]:
    """The values of these names, as globals or as attributes of a module that is one."""
    found: list[object] = []
    for name in filter(scope.__contains__, names):
        value = scope[name]
        if not isinstance(value, ModuleType):
            found.append((name, value))
        elif value.__name__.partition(".")[0] in _LIBRARIES or value.__name__ in within:
            found.append((name, value.__name__))
        else:
            found.append(_look_up(names, vars(value), (*within, value.__name__)))
    return found


def _describe(value: Any, seen: list[FunctionType]) -> Iterator[object]:
    """All that Numba takes from a value, down to the code and constants that a function uses.

    It is read from memory, since a file may have been edited after it was imported.
    """
    parts: Any = ()
    if is_jitted(value):
        parts = (value.py_func, sorted(value.targetoptions.items()))
    elif isinstance(value, FunctionType):
        yield value.__module__, value.__qualname__
        if value not in seen and str(value.__module__).partition(".")[0] not in _LIBRARIES:
            seen.append(value)
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            used = _look_up(sorted(_names_in(value.__code__)), value.__globals__)
            options = getattr(value, "numba_options", None)
            parts = (value.__code__, value.__defaults__, options, cells, used)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames
        parts = value.co_consts
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, types.BaseTuple):
        parts = (getattr(value, "fields", ()), *getattr(value, "types", ()))
    elif isinstance(value, tuple | list | EnumMeta):
        yield len(value), getattr(value, "_fields", None)
        parts = value
    elif isinstance(value, frozenset):
        yield sorted(map(repr, value))
    else:
        yield value, getattr(value, "_fields", None), getattr(value, "_field_defaults", None)
    for part in parts:
        yield from _describe(part, seen)


@cache
def _warn_of_no_cache() -> None:
    warnings.warn(
        "Compiled code cannot be kept, so every run compiles it again. Set NUMBA_CACHE_DIR to a "
        "folder that can be written to and has room.",
        RuntimeWarning,
        stacklevel=1,
    )


class _Cache(NullCache):
    """Numba's own looks only at the caller's file, and ends the run on a damaged file or full disk.

    It has no public way to change either.
    """

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def _files(self, sig: Any) -> FunctionCache:
        """Numba's cache, under a name that only this code and these argument types have."""
        function = self._dispatcher.py_func
        digest = hashlib.sha256(Path(function.__code__.co_filename).read_bytes())
        digest.update(_OWN_SOURCE)
        digest.update(repr(list(_describe((self._dispatcher, sig), []))).encode())
        name = f"{function.__name__}_{digest.hexdigest()[:16]}"
        code = function.__code__.replace(co_qualname=name)
        return FunctionCache(FunctionType(code, function.__globals__, closure=function.__closure__))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return self._files(sig).load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        try:
            files = self._files(sig)
            try:
                files.save_overload(sig, cres)
            except Exception:  # it first reads the index, which may be damaged
                files.flush()
                files.save_overload(sig, cres)
        except (OSError, RuntimeError):  # a full disk, or no folder that can be written to
            with suppress(OSError, RuntimeError):
                self._files(sig).flush()  # the index may now name a file that was not replaced
            _warn_of_no_cache()


class _Ticking(event.Listener):
    def __init__(self, line: "tqdm[Any]") -> None:
        self._line = line

    def on_start(self, _: Any) -> None:
        self._line.update(0)

    on_end = on_start


def _compile_in_view(dispatcher: Any, signature: Any) -> Any:
    """On a terminal, a line says what the wait is for. A load from the cache is too quick."""
    label = f"compiling {dispatcher.__name__.strip('_')}, on first use only [{{elapsed}}]"
    with (
        tqdm(bar_format=label, delay=_SECONDS_UNANNOUNCED, disable=None, leave=False) as line,
        event.install_listener("numba:run_pass", _Ticking(line)),
    ):
        return type(dispatcher).compile(dispatcher, signature)


def compiled(function: Function, *, fastmath: bool = False) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    dispatcher._cache = _Cache(dispatcher)  # as `cache=True` does
    dispatcher.compile = partial(_compile_in_view, dispatcher)
    return cast(Function, dispatcher)


class _Reference(types.Type):
    """A long named tuple in its caller's memory. By value, a chain would be a hundred arguments."""

    def __init__(self, whole: Any) -> None:
        self.whole = whole
        super().__init__(f"Reference({whole})")


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: _Reference) -> None:
        super().__init__(manager, reference, cgutils.intp_t.as_pointer())


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:  # type: ignore[override]
        return dict(zip(reference.whole.fields, reference.whole, strict=True)).get(name)


@cache
def _offsets(whole: Any) -> list[int]:
    """Of each field and then of the end, in words."""
    context = cpu_target.target_context
    sizes = (context.get_abi_sizeof(context.get_value_type(field)) for field in whole)
    return list(accumulate((-(-size // 8) for size in sizes), initial=0))


def _address(context: Any, builder: Any, whole: Any, memory: Any, field: int) -> Any:
    place = builder.gep(memory, [cgutils.intp_t(_offsets(whole)[field])], inbounds=True)
    return builder.bitcast(place, context.get_value_type(whole[field]).as_pointer())


@lower_getattr_generic(_Reference)
def _read_field(context: Any, builder: Any, reference: _Reference, memory: Any, name: str) -> Any:
    whole, field = reference.whole, reference.whole.fields.index(name)
    value = builder.load(_address(context, builder, whole, memory, field))
    return impl_ret_borrowed(context, builder, whole[field], value)


def _stored(context: Any, builder: Any, whole: Any, value: Any) -> Any:
    memory = cgutils.alloca_once(builder, cgutils.intp_t, _offsets(whole)[-1])
    for field, part in enumerate(cgutils.unpack_tuple(builder, value, len(whole))):
        builder.store(part, _address(context, builder, whole, memory, field))
    return memory


def _is_long(kind: Any) -> bool:
    return isinstance(kind, types.BaseNamedTuple) and len(kind) > _MOST_FIELDS_BY_VALUE


def _widened(kind: Any) -> Any:
    """One type for all constants and narrow integers, so that a function is compiled once."""
    kind = types.unliteral(kind)
    return types.int64 if isinstance(kind, types.Integer) and kind != types.uint64 else kind


class _Unfinished(JITCodeLibrary):
    """Code that is only ever linked into its callers.

    Numba's own would optimise it and make machine code, with all that it calls, and then do so
    again for each caller up the chain.
    """

    def __init__(self, name: str, references: list[str], is_inlined: bool) -> None:
        super().__init__(cpu_target.target_context.codegen(), name)
        self._references, self._is_inlined = [f"arg.{each}" for each in references], is_inlined

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if self._is_inlined and not function.is_declaration:
                function.attributes.add("alwaysinline")
            for argument in function.args:
                if argument.name in self._references:  # so a loop need not read its fields again
                    argument.add_attribute("noalias")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _register(
    function: Function, allocates: bool = False, is_inlined: bool = False, is_optional: bool = False
) -> Function:
    """Unlike `register_jitable`, this compiles a function once, whatever its caller's options."""
    parameters = inspect.signature(function)
    vars(function)["numba_options"] = allocates, is_inlined, is_optional

    def is_left_out(given: tuple[Any, ...]) -> bool:
        return is_optional and types.none in getattr(given[0], "whole", given[0]).types

    @cache
    def compile_for(given: tuple[Any, ...]) -> Any:
        omitted = list(parameters.parameters.values())[len(given) :]
        kinds = [_Reference(kind) if _is_long(kind) else kind for kind in given]
        kinds += [types.Omitted(parameter.default) for parameter in omitted]
        flags: Any = compiler.Flags()
        flags.nrt, flags.error_model = allocates, "numpy"
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        contexts = cpu_target.typing_context, cpu_target.target_context
        named = zip(parameters.parameters, kinds, strict=True)
        references = [name for name, kind in named if isinstance(kind, _Reference)]
        library = _Unfinished(function.__name__, references, is_inlined)
        return compiler.compile_extra(*contexts, function, tuple(kinds), None, flags, {}, library)

    @wraps(function)
    def signature_for(*arguments: Any, **keywords: Any) -> Any:
        given = tuple(map(_widened, parameters.bind(*arguments, **keywords).args))
        if is_left_out(given):
            return as_numba_type(parameters.return_annotation or type(None))(*given)
        return compile_for(given).signature.return_type(*given)

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if is_left_out(signature.args):
            return context.get_constant_null(signature.return_type)
        result = compile_for(signature.args)
        context.add_linking_libs([result.library])
        values = [
            _stored(context, builder, kind, value) if _is_long(kind) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        values += [None] * (len(result.signature.args) - len(values))
        return context.call_internal(builder, result.fndesc, result.signature, values)

    type_callable(function)(lambda _: signature_for)
    return function


def inner(function: Function) -> Function:
    """Compile a function that only compiled code calls, and that allocates nothing.

    Without Numba's runtime, passing arrays costs no reference counting. Of a long named tuple, it
    may only read fields by name, and pass the whole on to others like it.
    """
    return _register(function)


def optional(function: Function) -> Function:
    """As `inner`, for one that few callers need.

    If its first argument is a named tuple with a None in it, it is not compiled, and gives 0.
    """
    return _register(function, is_optional=True)


def allocating(function: Function) -> Function:
    """As `inner`, for one that makes arrays."""
    return _register(function, allocates=True)


def inlined(function: Function) -> Function:
    """As `inner`, for one that runs so often that a call would cost too much."""
    return _register(function, is_inlined=True)
