"""Convert the plain decimals in a byte array to correctly rounded floats, without a call per cell."""

import numpy as np

MAX_DECIMAL_LENGTH = 24
"""The longest cell that is parsed, without its exponent. `data` starts with this many bytes of padding."""
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])  # These are exact.
_INTEGER_POWERS_OF_TEN = np.array([10**exponent for exponent in range(20)], dtype=np.uint64)
_WORD_LENGTH = 8
_MAX_LEADING_WORD = 900  # Of three words, so that their number fits int64.
_EXPONENT_LENGTH = len("e-05")
_ZERO = np.uint8(ord("0"))


def parse_decimals(data: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, str]:
    """Parse cells such as 12, 0.25, 0,25 and 2.5e-05, and others as NaN. Also return the marks used."""
    exponents = _parse_negative_exponents(data, starts, lengths)
    lengths = lengths - _EXPONENT_LENGTH * (exponents > 0)
    lengths *= lengths <= MAX_DECIMAL_LENGTH
    ends = starts + lengths
    digits = _gather_digits(data, ends, lengths)
    is_digit = digits < 10
    digits *= is_digit.view(np.uint8)
    mantissas, is_valid = _combine_digits(digits)
    if is_digit.all() and not exponents.any():
        return np.where(is_valid & (lengths > 0), mantissas.view(np.int64), np.nan), ""

    other_counts, decimal_counts = _locate_non_digits(is_digit)
    has_mark, marks = other_counts > 0, data.take(ends - 1 - decimal_counts)
    is_mark = (other_counts == 1) & ((marks == ord(".")) | (marks == ord(",")))
    is_valid &= (is_mark | (~has_mark & (exponents == 0))) & (lengths > decimal_counts + has_mark)
    _remove_mark_digits(mantissas, decimal_counts, has_mark & is_valid)
    decimal_counts += exponents
    is_valid &= decimal_counts < _POWERS_OF_TEN.size
    integers, divisors = mantissas.view(np.int64), _POWERS_OF_TEN.take(decimal_counts, mode="clip")
    values = integers / divisors  # Correctly rounded if both are exact.
    if (inexact := np.flatnonzero(is_valid & (integers >= 2**53))).size:
        values[inexact] = _divide_integers(integers[inexact], divisors[inexact])
    values[~is_valid] = np.nan
    return values, "".join(mark for mark in ".," if (is_valid & (marks == ord(mark))).any())


def _parse_negative_exponents(data: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return 5 for a cell that ends with e-05 or E-05, and 0 for a cell without such an exponent."""
    exponents = np.zeros(starts.size, dtype=np.uint8)
    cells = np.flatnonzero((data.take(starts + lengths - 3) == ord("-")) & (lengths > _EXPONENT_LENGTH))
    if cells.size:
        ends = starts[cells] + lengths[cells]
        letters, tens, units = data[ends - 4], data[ends - 2] - _ZERO, data[ends - 1] - _ZERO
        is_exponent = ((letters == ord("e")) | (letters == ord("E"))) & (tens < 10) & (units < 10)
        exponents[cells] = (10 * tens + units) * is_exponent
    return exponents


def _gather_digits(data: np.ndarray, ends: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return each cell's bytes minus "0", right-aligned in a row of whole words, with leading zeros."""
    width = -(-int(lengths.max(initial=1)) // _WORD_LENGTH) * _WORD_LENGTH
    windows = np.ndarray(data.size - width + 1, f"V{width}", data, strides=1)
    digits = windows[ends - width].view(np.uint8).reshape(-1, width)
    digits -= _ZERO  # Wraps around for lower bytes.
    masks = np.arange(width) >= width - np.arange(width + 1)[:, None]
    digits *= masks.view(np.uint8).take(lengths, axis=0)
    return digits


def _combine_digits(digits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the number in each row of `digits`, which is overwritten, and whether it fits int64."""
    for size in (1, 2, 4):  # One multiplication merges each pair of adjacent groups of `size` digits.
        words = digits.view(f"<u{2 * size}")
        words *= (10**size << 8 * size) + 1
        words >>= 8 * size
    numbers = words[:, 0].astype(np.uint64)
    for word in words.T[1:]:
        numbers *= 10**_WORD_LENGTH
        numbers += word
    return numbers, words[:, 0] < (_MAX_LEADING_WORD if words.shape[1] == 3 else 10**_WORD_LENGTH)


def _locate_non_digits(is_digit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's number of non-digits, and the number of bytes after the last (0 without any)."""
    bits = np.zeros(len(is_digit), dtype=np.uint32)
    for byte in (~np.packbits(is_digit)).reshape(len(is_digit), -1).T:
        bits <<= 8
        bits |= byte
    return np.bitwise_count(bits), np.bitwise_count(~bits & (bits - 1)) & 31


def _remove_mark_digits(numbers: np.ndarray, decimal_counts: np.ndarray, has_mark: np.ndarray) -> None:
    """Delete the digit 0 that stands for the decimal mark in `numbers`: 12.5 is 1205, and becomes 125."""
    scales = _INTEGER_POWERS_OF_TEN.take(decimal_counts, mode="clip")
    cells = np.flatnonzero(has_mark & (numbers >= scales))
    numbers[cells] -= numbers[cells] // (10 * scales[cells]) * 9 * scales[cells]


def _divide_integers(integers: np.ndarray, divisors: np.ndarray) -> np.ndarray:
    """Return the correctly rounded quotients, or NaN where one is too close to a tie to be certain."""
    rounded = integers.astype(float)
    quotients = rounded / divisors
    products, errors = _multiply_exactly(quotients, divisors)
    corrections = (rounded - products - errors + (integers - rounded.astype(np.int64))) / divisors
    # A correction's relative error is below 2**-51, so these bounds enclose the exact quotient.
    first, second = (quotients + corrections * factor for factor in (1 - 2**-40, 1 + 2**-40))
    return np.where(first == second, first, np.nan)


def _multiply_exactly(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rounded products and their rounding errors (Dekker 1971)."""

    def split_bits(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled = values * (2**27 + 1)
        high = scaled - (scaled - values)
        return high, values - high

    (first_high, first_low), (second_high, second_low) = split_bits(first), split_bits(second)
    products = first * second
    errors = first_high * second_high - products + first_high * second_low + first_low * second_high
    return products, errors + first_low * second_low
