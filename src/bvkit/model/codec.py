"""Serialize a model to a JSON description and one buffer of array bytes, and validate both when reading."""

import math
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from typing import Annotated, Any, Literal, TypedDict, Union, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PlainValidator,
    Strict,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    with_config,
)

from bvkit.model.checks import MalformedModelError, require
from bvkit.model.schema import COMPONENT_TYPES, ROOT_KIND, STORED_FIELDS

_STORED_DTYPES = {"float64": "<f8", "int32": "<i4", "bool": "u1"}
_DTYPE_NAME_BY_KIND = {"f": "float64", "i": "int32", "u": "int32", "b": "bool"}
_BYTE_ALIGNMENT = 8
_MAX_FLOAT = 1e300


class _ArrayDescriptor(TypedDict):
    dtype: Literal["float64", "int32", "bool"]
    shape: Annotated[list[NonNegativeInt], Field(min_length=1, max_length=2)]
    offset: NonNegativeInt


@dataclass
class _ArrayBuffer:
    content: bytes
    unread_byte_count: int


def encode_model(model: object) -> tuple[dict[str, Any], bytes]:
    """Return the JSON description of `model` and the bytes of its arrays."""
    buffer = bytearray()
    kind_by_type = {cls: kind for kind, cls in COMPONENT_TYPES.items()}

    def encode_component(component: object, kind: str) -> dict[str, Any]:
        values = {key: encode_value(getattr(component, name)) for key, name in STORED_FIELDS[kind].items()}
        return {"kind": kind, **values}

    def encode_value(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            dtype_name, offset = _DTYPE_NAME_BY_KIND[value.dtype.kind], len(buffer)
            buffer.extend(value.astype(_STORED_DTYPES[dtype_name]).tobytes())
            buffer.extend(bytes(-len(buffer) % _BYTE_ALIGNMENT))
            return {"dtype": dtype_name, "shape": list(value.shape), "offset": offset}
        if is_dataclass(value):
            require(type(value) in kind_by_type, f"the file format does not support {type(value).__name__}")
            return encode_component(value, kind_by_type[type(value)])
        return [encode_value(item) for item in value] if isinstance(value, tuple) else _to_json_value(value)

    return encode_component(model, ROOT_KIND), bytes(buffer)


def decode_model[T](description: Any, array_bytes: bytes, model_type: type[T]) -> T:
    """Invert `encode_model`. Raise `MalformedModelError` for an invalid key, type or array descriptor."""
    try:
        return _decode_component(
            {ROOT_KIND: model_type}, description, _ArrayBuffer(array_bytes, len(array_bytes))
        )
    except ValidationError as error:
        detail = error.errors()[0]
        location = ".".join(map(str, detail["loc"]))
        raise MalformedModelError(f"{location}: {detail['msg'].removeprefix('Value error, ')}") from None


def _to_json_value(value: Any) -> Any:
    """Convert `value` to strict JSON types. Non-finite floats become null."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _decode_component(allowed_types: dict[str, type], value: Any, buffer: Any) -> Any:
    """Instantiate the class in `allowed_types` that the `kind` of `value` selects."""
    kind = value.get("kind") if isinstance(value, dict) else None
    if not isinstance(kind, str) or kind not in allowed_types:
        raise MalformedModelError(f"kind must be one of {list(allowed_types)}, got {kind!r:.80}")
    values = _build_validator(kind, allowed_types[kind]).validate_python(value, context=buffer)
    return allowed_types[kind](**{name: values[key] for key, name in STORED_FIELDS[kind].items()})


def _decode_array(descriptor: _ArrayDescriptor, info: ValidationInfo) -> np.ndarray:
    buffer: Any = info.context
    shape, offset, dtype = (
        descriptor["shape"],
        descriptor["offset"],
        np.dtype(_STORED_DTYPES[descriptor["dtype"]]),
    )
    element_count, buffer_size = math.prod(shape), len(buffer.content)
    byte_count = element_count * dtype.itemsize
    # The arrays' total size is bounded too: overlapping arrays would let a small file describe a huge model.
    buffer.unread_byte_count -= byte_count
    require(
        buffer.unread_byte_count >= 0 and max(*shape, offset + byte_count) <= buffer_size,
        f"array of shape {shape} at offset {offset} exceeds the {buffer_size:,} bytes of array data",
    )
    return (
        np.frombuffer(buffer.content, dtype, element_count, offset).reshape(shape).astype(descriptor["dtype"])
    )


@cache
def _build_validator(kind: str, cls: type) -> TypeAdapter[Any]:
    """Build the strict validator of one kind's JSON object, in which every stored key is required."""
    hints = get_type_hints(cls)
    nullable_names = {field.name for field in fields(cls) if field.default is math.nan}
    stored_types = {
        key: Annotated[_to_stored_type(float) | None, AfterValidator(_replace_none_with_nan)]
        if name in nullable_names
        else _to_stored_type(hints[name])
        for key, name in STORED_FIELDS[kind].items()
    }
    record_type = TypedDict(kind, {"kind": str, **stored_types})  # type: ignore[misc]
    return TypeAdapter(with_config(ConfigDict(strict=True, extra="forbid"))(record_type))


def _to_stored_type(hint: Any) -> Any:
    """Return the pydantic type that decodes JSON to a dataclass field annotated with `hint`."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Union and type(None) in arguments:
        return _to_stored_type(arguments[0]) | None
    if origin is Union or is_dataclass(hint):
        allowed_types = {kind: cls for kind, cls in COMPONENT_TYPES.items() if issubclass(cls, hint)}
        return Annotated[
            Any, PlainValidator(lambda value, info: _decode_component(allowed_types, value, info.context))
        ]
    if origin is tuple:
        return Annotated[tuple[_to_stored_type(arguments[0]), ...], Strict(False)]  # type: ignore[misc]
    if hint is np.ndarray:
        return Annotated[_ArrayDescriptor, AfterValidator(_decode_array)]
    return Annotated[float, Field(gt=-_MAX_FLOAT, lt=_MAX_FLOAT)] if hint is float else hint


def _replace_none_with_nan(value: float | None) -> float:
    return math.nan if value is None else value
