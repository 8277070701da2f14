"""`Lines`: the lines of a text in one UTF-8 buffer, which NumPy can scan without a string per line."""

from collections.abc import Iterable, Iterator, Sequence
from typing import overload

import numpy as np

NEWLINE = ord("\n")
_CHUNK_BYTES = 1 << 18  # Fits the processor's cache.
_BATCH_SPANS = 2048  # Bounds the index array, which has 8 bytes per byte.


def iter_chunks(data: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the offset and the bytes of each chunk of `data`. Offsets are multiples of 64."""
    return ((start, data[start : start + _CHUNK_BYTES]) for start in range(0, data.size, _CHUNK_BYTES))


def decode_spans(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> str:
    """Decode the concatenation of the spans `data[starts[i] : ends[i]]`."""
    parts = []
    for first in range(0, starts.size, _BATCH_SPANS):
        batch_starts, batch_ends = starts[first : first + _BATCH_SPANS], ends[first : first + _BATCH_SPANS]
        output_ends = np.cumsum(lengths := batch_ends - batch_starts)
        parts.append(
            data.take(np.repeat(batch_ends - output_ends, lengths) + np.arange(output_ends[-1])).tobytes()
        )
    return b"".join(parts).decode()


class Lines(Sequence[str]):
    """A sequence of lines without their newlines. Slices share the buffer."""

    def __init__(self, buffer: bytes, offsets: np.ndarray) -> None:
        """Line `i` is `buffer[offsets[i] : offsets[i + 1]]`, which ends with a newline."""
        self._buffer, self._offsets = buffer, offsets

    @classmethod
    def from_text(cls, text: str, max_count: float = np.inf) -> Lines:
        """Split `text` at its newlines. The result may be truncated once it exceeds `max_count` lines."""
        buffer = (text if text[-1:] in ("\n", "") else text + "\n").encode()
        offsets, count = [np.zeros(1, dtype=np.intp)], 0
        for start, chunk in iter_chunks(np.frombuffer(buffer, np.uint8)):
            offsets.append(np.flatnonzero(chunk == NEWLINE) + (start + 1))
            if (count := count + offsets[-1].size) > max_count:
                break
        return cls(buffer, np.concatenate(offsets))

    @classmethod
    def from_strings(cls, lines: Iterable[str]) -> Lines:
        """Store `lines`, which contain no newline."""
        return cls.from_text("\n".join([*lines, ""]))

    @property
    def data(self) -> np.ndarray:
        """The bytes of all lines, with their newlines."""
        return np.frombuffer(self._buffer, np.uint8)[self._offsets[0] : self._offsets[-1]]

    @property
    def offsets(self) -> np.ndarray:
        """The offset in `data` of each line, and then the size of `data`."""
        return self._offsets - self._offsets[0]

    @property
    def text(self) -> str:
        """All lines, with their newlines."""
        return self._buffer[self._offsets[0] : self._offsets[-1]].decode()

    def __len__(self) -> int:
        return self._offsets.size - 1

    def __iter__(self) -> Iterator[str]:
        return iter(self.text.split("\n")[:-1])

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> Lines: ...
    def __getitem__(self, index: int | slice) -> str | Lines:
        if isinstance(index, slice):
            rows = range(len(self))[index]
            assert rows.step == 1
            return Lines(self._buffer, self._offsets[rows.start : rows.start + len(rows) + 1])
        row = range(len(self))[index]
        return self._buffer[self._offsets[row] : self._offsets[row + 1] - 1].decode()
