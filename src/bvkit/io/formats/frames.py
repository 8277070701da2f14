"""pandas DataFrames."""

import numpy as np
import pandas as pd

from bvkit.core.errors import InputError
from bvkit.io.grid import ArrayGrid, Grid


def convert_frame(frame: pd.DataFrame, source: str) -> Grid:
    """Convert `frame` to a grid whose leading columns are its index levels, without modifying it."""
    if isinstance(frame, pd.Series):
        frame = frame.to_frame()
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{source} must be a pandas DataFrame; got a {type(frame).__name__}.")
    if frame.columns.nlevels > 1 or frame.empty:
        raise InputError(
            f"{source} is empty or has several levels of column names. Provide rows under a single header."
        )
    dtypes = set(frame.dtypes)
    if len(dtypes) == 1 and isinstance(dtype := dtypes.pop(), np.dtype) and dtype.kind in "fiu":
        columns = list(frame.to_numpy().T)
    else:
        columns = [_convert_column(values) for _, values in frame.items()]
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    level_names = ["" if level.name is None else level.name for level in levels]
    return ArrayGrid(
        source, [*level_names, *frame.columns], [*(level.to_numpy(object) for level in levels), *columns]
    )


def _convert_column(values: pd.Series) -> np.ndarray:
    if values.dtype.kind in "fiu":
        is_numpy_dtype = isinstance(values.dtype, np.dtype)
        return values.to_numpy() if is_numpy_dtype else values.to_numpy(float, na_value=np.nan)
    cells = values.to_numpy(object)
    return cells if values.dtype != object else np.array([_to_scalar(cell) for cell in cells], dtype=object)


def _to_scalar(cell: object) -> object:
    """Join a list of ranks, as biom-format returns it, into a lineage; convert other objects to text."""
    if isinstance(cell, list | tuple | np.ndarray):
        return ";".join(map(str, cell))
    return cell if cell is None or np.isscalar(cell) else str(cell)
