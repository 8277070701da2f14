"""Counter-based random draws: each hashes the seed with a tree and node, so growth order is irrelevant.

A bag is one bootstrap sample of the training rows.
"""

import numpy as np
from numba import njit

from bvkit.kernels.memory import Pointer, as_pointer, disable_loop_unrolling, inline

COUNT_MASK, POSITIVE_FLAG, DRAW_BITS = 0x0F, 0x10, 5
"""A row's draw packs its bootstrap multiplicity and its class flag. It is 0 if out of bag."""
MAX_ATTEMPTS = 32
"""A tree whose root is a leaf is regrown, as in R, up to this many attempts."""
MIN_BAG_COUNT = 64

_BAG_STREAM, _ROOT_STREAM = -1, -2
_GOLDEN_GAMMA = -0x61C8864680B583EB
_LCG_MULTIPLIER = 6364136223846793005


@inline
def _hash_key(key: int, branch: int) -> int:
    """Return output `branch` of the SplitMix64 generator seeded with `key` (Steele et al. 2014)."""
    z = np.uint64(key + branch * _GOLDEN_GAMMA)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(z ^ (z >> np.uint64(31)))  # type: ignore[return-value]


@inline
def derive_child_keys(key: int) -> tuple[int, int]:
    """Return the keys of the left (lower) and right (upper) children."""
    return _hash_key(key, np.int64(2)), _hash_key(key, np.int64(1))


@inline
def _draw_integer(key: int, limit: int) -> int:
    """Map the high 32 bits of `key` to an integer in [0, `limit`)."""
    return ((key >> 32 & 0xFFFFFFFF) * limit) >> 32


@inline
def draw_root(seed: int, tree: int, attempt: int) -> tuple[int, int]:
    """Return the root's key and bag index. Retries reuse a bag below max(`tree`, `MIN_BAG_COUNT`)."""
    key = _hash_key(_hash_key(seed, np.int64(_ROOT_STREAM)), tree * MAX_ATTEMPTS + attempt)
    return key, tree if attempt == 0 else _draw_integer(key * _GOLDEN_GAMMA, max(tree, MIN_BAG_COUNT))


@inline
def draw_candidates(key: int, columns: Pointer, column_count: int, candidates: Pointer, count: int) -> None:
    """Draw `count` columns without replacement. `columns` is `arange(column_count)` on entry and exit."""
    if count == 2:  # Fast path for five-taxon subsets: the same draw without writing `columns`.
        candidates[0] = first = _draw_integer(key, column_count)
        second = 1 + _draw_integer(key * _LCG_MULTIPLIER + 1, column_count - 1)
        candidates[1] = 0 if second == first else second
        return
    for candidate in range(count):
        disable_loop_unrolling()
        index = candidate + _draw_integer(key, column_count - candidate)
        candidates[candidate] = columns[index]
        columns[index] = columns[candidate]
        key = key * _LCG_MULTIPLIER + 1
    # Restore `columns`. Every modified index at or above `count` is one of the candidates.
    for candidate in range(count):
        disable_loop_unrolling()
        columns[candidate] = candidate
        columns[candidates[candidate]] = candidates[candidate]


@njit(cache=True, nogil=True)
def draw_bag(seed: int, bag: int, y: np.ndarray, draws: np.ndarray) -> int:
    """Fill `draws` with bootstrap sample `bag`, and return its positive weight."""
    row_count, labels, out = y.size, as_pointer(y), as_pointer(draws)
    key = _hash_key(_hash_key(seed, np.int64(_BAG_STREAM)), bag)
    for row in range(row_count):
        out[row] = 0
    remaining_count = row_count
    while remaining_count:
        row = _draw_integer(key, row_count)
        if out[row] < COUNT_MASK:  # A row's 16th draw, of probability 2e-14, is redrawn.
            out[row] += 1
            remaining_count -= 1
        key = key * _LCG_MULTIPLIER + 1
    positive_weight = 0
    for row in range(row_count):
        positive_weight += out[row] * labels[row]
        out[row] |= POSITIVE_FLAG * labels[row] * (out[row] > 0)
    return positive_weight
