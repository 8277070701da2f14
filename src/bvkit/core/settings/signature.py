"""Runtime signatures that list a public function's settings."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from typing import Any


def expand_signature[Function: Callable[..., Any]](
    settings_type: type[Any], **defaults: Any
) -> Callable[[Function], Function]:
    """List the fields of `settings_type` in place of `**keywords`, for `help` and notebook completion.

    Static tools read the function's `Unpack` annotation instead.
    """

    def update_signature(function: Function) -> Function:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        parameters += [
            inspect.Parameter(
                field.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=defaults.get(field.name, field.default),
                annotation=field.type,
            )
            for field in fields(settings_type)
            if field.name not in signature.parameters
        ]
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return function

    return update_signature
