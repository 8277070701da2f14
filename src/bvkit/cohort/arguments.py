"""Type check of the public functions' cohort argument."""

from bvkit.cohort.cohort import Cohort
from bvkit.core.errors import InputError


def require_cohort(argument: object, function_name: str) -> None:
    """Raise if `argument` is a DataFrame, a path or anything else but a `Cohort`."""
    if not isinstance(argument, Cohort):
        raise InputError(
            f"bvkit.{function_name} takes a Cohort, not a {type(argument).__name__}. Create one with "
            "bvkit.read or bvkit.from_frames."
        )
