"""Consistency checks on a model's components, which guarantee that scoring succeeds and terminates."""

import numpy as np


class MalformedModelError(ValueError):
    """A model's components are inconsistent. The message is a clause that states the requirement."""


def require(condition: object, message: str) -> None:
    """Raise `MalformedModelError` with `message` unless `condition` is true."""
    if not condition:
        raise MalformedModelError(message)


def require_finite_array(name: str, values: np.ndarray, *shape: int | None) -> None:
    """Require finite `values` of `shape`, in which None matches any length."""
    has_shape = values.ndim == len(shape) and all(
        expected in (None, actual) for expected, actual in zip(shape, values.shape, strict=True)
    )
    require(has_shape, f"{name} must have shape {str(shape).replace('None', 'any')}, got {values.shape}")
    require(np.isfinite(values).all(), f"{name} must contain only finite values")


def require_index_array(name: str, values: np.ndarray, length: int | None, low: int, high: int) -> None:
    """Require a one-dimensional integer array with `values` in [`low`, `high`)."""
    require_finite_array(name, values, length)
    require(values.dtype.kind == "i", f"{name} must contain integers, got {values.dtype}")
    require(((low <= values) & (values < high)).all(), f"{name} must contain indices in [{low}, {high})")
