"""The public function `inspect`."""

from bvkit.analyses.inspect.compute import Inspection, compute_inspection
from bvkit.cohort.arguments import require_cohort
from bvkit.cohort.cohort import Cohort


def inspect(cohort: Cohort) -> Inspection:
    """Summarise how the input was read, without fitting anything.

    Parameters
    ----------
    cohort
        Any cohort.

    Returns
    -------
    Inspection
        Its `summary` has the counts, and its `lines` the text that the command prints.

    Raises
    ------
    InputError
        If `cohort` is not a `Cohort`.

    Examples
    --------
    >>> import bvkit
    >>> bvkit.inspect(bvkit.simulate(40, 10)).summary["samples"]
    40
    """
    require_cohort(cohort, "inspect")
    return compute_inspection(cohort)
