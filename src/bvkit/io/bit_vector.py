"""`BitVector`: a mask packed into 64-bit words, with rank and select queries (Jacobson 1989)."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

_LOW_BITS = (np.uint64(1) << np.arange(64, dtype=np.uint64)) - np.uint64(1)
"""Entry `i` masks the bits of a word below bit `i`."""


class BitVector:
    """Converts between the offset and the ordinal of a set bit, without listing all the set bits."""

    def __init__(self, words: np.ndarray) -> None:
        self._words = words

    @classmethod
    def from_masks(cls, masks: Iterable[np.ndarray]) -> BitVector:
        """Concatenate `masks`. The size of each but the last must be a multiple of 8."""
        parts = [np.packbits(mask, bitorder="little") for mask in masks]
        padding = np.zeros(8 - sum(part.size for part in parts) % 8, dtype=np.uint8)
        return cls(np.concatenate([*parts, padding]).view("<u8"))

    def __and__(self, other: BitVector) -> BitVector:
        return BitVector(self._words & other._words)

    def __xor__(self, other: BitVector) -> BitVector:
        return BitVector(self._words ^ other._words)

    def __rshift__(self, count: int) -> BitVector:
        """Move bit `i + count` to bit `i`, where `0 < count < 64`."""
        words = self._words >> count
        words[:-1] |= self._words[1:] << (64 - count)
        return BitVector(words)

    @cached_property
    def _ranks(self) -> np.ndarray:
        """The number of set bits before each word."""
        ranks = np.zeros(self._words.size, dtype=np.intp)
        ranks[1:] = np.bitwise_count(self._words[:-1])
        return ranks.cumsum(out=ranks)

    def list_offsets(self) -> np.ndarray:
        """Return the offsets of all set bits."""
        # `np.flatnonzero` mispredicts a branch per set bit of a sparse mask, so zero bytes are removed first.
        packed = self._words.astype("<u8", copy=False).view(np.uint8)
        byte_offsets = np.flatnonzero(packed != 0)
        bits = np.flatnonzero(np.unpackbits(packed.take(byte_offsets), bitorder="little").view(bool))
        return (8 * byte_offsets).take(bits >> 3) | (bits & 7)

    def rank(self, offsets: np.ndarray) -> np.ndarray:
        """Count the set bits before each of `offsets`."""
        indices = offsets >> 6
        return self._ranks.take(indices) + np.bitwise_count(
            self._words.take(indices) & _LOW_BITS.take(offsets & 63)
        )

    def select(self, ranks: np.ndarray) -> np.ndarray:
        """Return the offset of the set bit that has each of `ranks`."""
        indices = np.searchsorted(self._ranks, ranks, side="right") - 1
        words, word_ranks, bits = self._words[indices], ranks - self._ranks[indices], np.zeros_like(indices)
        for step in (32, 16, 8, 4, 2, 1):
            bits += step * (np.bitwise_count(words & _LOW_BITS[bits + step]) <= word_ranks)
        return 64 * indices + bits
