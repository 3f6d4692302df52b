"""Checks JSON against an SDK's request types. Unlike the SDKs, it refuses unknown keys."""

import collections.abc
import functools
import types
import typing

import typing_extensions

_WRAPPERS = (typing.Required, typing.NotRequired, typing.Annotated)


def conforms(value, expected):
    origin, arguments = typing.get_origin(expected), typing.get_args(expected)
    if isinstance(expected, typing_extensions.TypeAliasType):
        return conforms(value, expected.__value__)
    if origin in _WRAPPERS:
        return conforms(value, arguments[0])
    if origin in (typing.Union, types.UnionType):
        return any(conforms(value, choice) for choice in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin in (dict, collections.abc.Mapping):
        return isinstance(value, dict) and all(conforms(v, arguments[1]) for v in value.values())
    if origin is not None:
        return isinstance(value, list) and all(conforms(item, arguments[0]) for item in value)
    if typing_extensions.is_typeddict(expected):
        return isinstance(value, dict) and _conforms_to_fields(value, _fields_of(expected))
    return isinstance(value, (int, float) if expected is float else expected)


@functools.cache
def _fields_of(typed_dict):
    return typing_extensions.get_type_hints(typed_dict, include_extras=True)


def _conforms_to_fields(value, fields):
    required = {key for key, kind in fields.items() if typing.get_origin(kind) is typing.Required}
    return required <= value.keys() <= fields.keys() and all(
        conforms(member, fields[key]) for key, member in value.items()
    )
