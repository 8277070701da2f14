"""Dense composition profiles of bounded width, for comparing samples."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from bvkit.cohort.table import AbundanceTable

_MAX_COLUMN_COUNT = 128
_HASHED_COLUMN_COUNT = 32


def build_profiles(table: AbundanceTable) -> np.ndarray:
    """Return float32 relative abundances. In a wide table, the least prevalent features share columns."""
    abundances = table.to_relative_abundance()
    feature_count = abundances.shape[1]
    weights = np.bincount(abundances.indices, abundances.data**0.25, feature_count)
    ranks = np.argsort(np.argsort(-weights, kind="stable"))
    offset = _MAX_COLUMN_COUNT - _HASHED_COLUMN_COUNT
    columns = np.where(ranks < offset, ranks, offset + ranks % _HASHED_COLUMN_COUNT)
    hashed = sparse.csr_array(
        (abundances.data, columns.astype(np.int32)[abundances.indices], abundances.indptr),
        shape=(abundances.shape[0], columns.max() + 1),
    )
    return map_row_blocks(lambda rows: hashed[rows].toarray().astype(np.float32), hashed.shape[0], 8192)


def map_row_blocks(
    function: Callable[[slice], np.ndarray], row_count: int, block_size: int = 512
) -> np.ndarray:
    """Concatenate the results of `function` on blocks of rows, whose temporary arrays stay in the cache."""
    starts = range(0, max(row_count, 1), block_size)
    return np.concatenate([function(slice(start, start + block_size)) for start in starts])
