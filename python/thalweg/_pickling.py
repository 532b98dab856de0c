"""Pickles a compiled function as the pickler at hand would pickle the plain one.

pickle sends a function by name, and cloudpickle by value unless the other side can import it. A reducer is
not told which is asking, so it hands over a plain twin that either can take, with the options and the
source that the other side needs to compile it.
"""

import contextlib
import functools
import linecache
import sys
import types
import zlib
from collections.abc import Callable, Iterator
from typing import Any

TWIN = "_twin"  # the attribute by which pickle finds it

Key = tuple[str, int, bytes, str]  # of a code object, the same in every process
Sources = dict[Key, tuple[str, list[str]]]


def twin(native: Any) -> Any:
    """A copy of the plain function, whose name leads to it through the compiled one."""
    plain = native.__wrapped__
    if not isinstance(plain, types.FunctionType):
        return plain
    copy = types.FunctionType(plain.__code__, plain.__globals__, closure=plain.__closure__)
    copy.__module__ = native.__module__
    copy.__qualname__ = f"{native.__qualname__}.{TWIN}"
    return copy


def _look_up(module: str, name: str) -> object:
    found: object = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


def _is_named(value: Any) -> bool:
    return _look_up(getattr(value, "__module__", ""), getattr(value, "__qualname__", "")) is value


def _is_importable(value: Any) -> bool:
    module = getattr(value, "__module__", None) or "__main__"
    cloudpickle = sys.modules.get("cloudpickle")
    by_value = cloudpickle.list_registry_pickle_by_value() if cloudpickle else ()
    is_sent = module == "__main__" or any(f"{module}.".startswith(f"{each}.") for each in by_value)
    return not is_sent and _is_named(value)


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for each in code.co_consts:
        if isinstance(each, types.CodeType):
            yield from _names(each)


def _referents(value: Any) -> Iterator[object]:
    """What may lead to a function that is pickled by value."""
    if isinstance(value, types.FunctionType):
        yield from (value.__globals__.get(name) for name in _names(value.__code__))
        yield from value.__defaults__ or ()
        yield from (value.__kwdefaults__ or {}).values()
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # it is empty
                yield cell.cell_contents
    elif isinstance(value, type):
        yield from (*vars(value).values(), *value.__bases__)
    elif isinstance(value, functools.partial):
        yield from (value.func, *value.args, *value.keywords.values())
    elif isinstance(value, types.MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, property):
        yield value.fget
    elif type(value) in (tuple, list, dict):
        items = value.values() if isinstance(value, dict) else value
        yield from (item for item in items if callable(item))
    else:
        yield type(value)
        if callable(value):
            yield getattr(value, "__wrapped__", None)


def _travellers(function: object) -> Iterator[types.FunctionType]:
    """The function, and those that are pickled by value with it."""
    seen: dict[int, object] = {}
    waiting = [function]
    while waiting:
        value = waiting.pop()
        if id(value) in seen or (value is not function and callable(value) and _is_importable(value)):
            continue
        seen[id(value)] = value
        if isinstance(value, types.FunctionType):
            yield value
        waiting.extend(_referents(value))


def _key(code: types.CodeType) -> Key:
    constants = [each for each in code.co_consts if type(each) in (int, float, str)]
    return code.co_qualname, code.co_firstlineno, code.co_code, repr((code.co_names, constants))


def _sources(function: object) -> Sources:
    """The name and text of each traveller's file or notebook cell."""
    found: Sources = {}
    for each in _travellers(function):
        file = each.__code__.co_filename
        if lines := linecache.getlines(file, each.__globals__):
            found[_key(each.__code__)] = file, lines
    return found


def _adopt(function: object, sources: Sources) -> None:
    for each in _travellers(function):
        file, lines = sources.get(_key(each.__code__), ("", None))
        if lines is None:
            continue
        if linecache.getlines(file) not in ([], lines):
            file = f"{file} ({zlib.crc32(ascii(lines).encode()):08x})"
        # linecache keeps an entry that has no time, whatever becomes of the file.
        linecache.cache[file] = (sum(map(len, lines)), None, lines, file)
        # cloudpickle may have dropped the name.
        each.__code__ = each.__code__.replace(co_filename=file)


def _rebuild(function: Any, module: str, name: str, options: dict[str, Any], sources: Sources) -> object:
    from thalweg import native

    named = _look_up(module, name)
    if getattr(named, TWIN, None) is function:
        return named
    if not _is_importable(function):
        _adopt(function, sources)
    rebuilt = native(function, **options)
    # A function that refers to itself gets here before the unpickler has filled it in.
    rebuilt.__module__ = module
    if isinstance(function, types.FunctionType) and function.__qualname__.endswith(TWIN):
        function.__qualname__ = name
    rebuilt.__qualname__ = rebuilt._name = name  # type: ignore[attr-defined]
    return rebuilt


def reduce(native: Any, options: dict[str, Any]) -> str | tuple[Callable[..., object], tuple[Any, ...]]:
    """The result of `__reduce__`. `options` are the decorator's keywords."""
    name = str(getattr(native, "__qualname__", "the function"))
    if _is_importable(native):
        return name
    function = plain = native.__wrapped__
    if isinstance(plain, types.FunctionType) and _is_named(native) and not _is_named(plain):
        function = getattr(native, TWIN)
        for attribute in ("__code__", "__defaults__", "__kwdefaults__", "__name__", "__doc__", "__dict__"):
            setattr(function, attribute, getattr(plain, attribute))
    return _rebuild, (
        function,
        native.__module__,
        name,
        options,
        {} if _is_importable(plain) else _sources(plain),
    )
