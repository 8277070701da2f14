"""The vectorised parsers of delimited text agree with those that read one cell at a time."""

import numpy as np
import pytest

from bvkit.io.bit_vector import BitVector
from bvkit.io.block_parser import parse_block
from bvkit.io.decimal_parser import MAX_DECIMAL_LENGTH, parse_decimals
from bvkit.io.grid import Grid
from bvkit.io.lines import Lines
from bvkit.io.number_parser import NumberParser
from bvkit.io.records import split_records
from bvkit.io.text_grid import TextGrid

IS_TEXT = np.array([True, False, False, True, False, False])


@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), ("\t", "."), (";", ",")])
@pytest.mark.parametrize("format", ["{:.0f}", "{:.3f}", "{:.9f}", "{:.14g}", "{:.2e}", "{!r}", " {:.1f} "])
def test_block_equals_cells(delimiter, mark, format):
    rng = np.random.default_rng(0)
    values = rng.lognormal(0, 8, (200, 6)) * rng.choice([0, 0, 1, 1, -1], (200, 6))
    rows = [[format.format(value).replace(".", mark) for value in row] for row in values.tolist()]
    for row in rows:
        row[0], row[3] = rng.choice(["S1", "Ü", "", "0", "7", "ND"], 2).tolist()
    parser, cell_parser = NumberParser(), NumberParser()
    block = parse_block(Lines.from_strings(delimiter.join(row) for row in rows), delimiter, IS_TEXT, parser)
    np.testing.assert_array_equal(block.toarray(), [cell_parser.parse_cells(row) for row in rows])
    assert (block.data != 0).all()
    assert parser.notations - {"other"} == cell_parser.notations - {"other"}


@pytest.mark.parametrize("cell", ["", "1.2.3", "1,2", "1 2", "x", "1x", "."])
def test_block_with_invalid_or_mixed_cell_is_rejected(cell):
    assert parse_block(Lines.from_strings([f"S1;0.5;{cell};a;0;0"]), ";", IS_TEXT, NumberParser()) is None


def test_zeros_show_the_decimal_mark():
    parser = NumberParser()
    assert parse_block(Lines.from_strings(["1;0,00;0,00;2;0;0"]), ";", IS_TEXT, parser).nnz == 2
    assert parser.notations == {"comma"}


def test_encoded_columns_equal_split_columns():
    cells = np.random.default_rng(0).choice(
        ["NA", " a", "#b", "007", "7", "7.0", "FALSE", "", "é"], (1200, 3)
    )
    cells[:, 1], cells[:, 2] = np.resize(["007", "7", "7.0"], 1200), np.resize(["TRUE", "False"], 1200)
    grid = TextGrid(split_records("\n".join(["a\tb\tc\td", *("\t".join([*row, "1"]) for row in cells)]), "t"))
    for column, expected in zip(
        grid.encode_columns(range(4)), Grid.encode_columns(grid, range(4)), strict=True
    ):
        assert len(column.cells) <= 10
        assert [column.cells[code] for code in column.codes] == expected.cells


@pytest.mark.parametrize("empty_line", ["", "  ", ",,", '"",""', "```csv", "\t"])
def test_empty_lines_are_skipped_and_counted(empty_line):
    records = split_records(f"a,b\n{empty_line}\n 1,2\n{empty_line}", "t")
    assert (list(records.lines), list(records.line_numbers)) == (["a,b", " 1,2"], [1, 3])


def parse_cells_as_decimals(cells):
    lengths = np.array(list(map(len, cells)))
    data = np.frombuffer((" " * MAX_DECIMAL_LENGTH + " ".join(cells)).encode(), np.uint8)
    return parse_decimals(data, MAX_DECIMAL_LENGTH + np.cumsum(lengths + 1) - lengths - 1, lengths)[0]


@pytest.mark.parametrize("format", ["{!r}", "{:.15g}", "{:.17g}", "{:.18f}", "{:.16E}"])
def test_full_precision_decimals_are_correctly_rounded(format):
    cells = list(map(format.format, (10 ** np.random.default_rng(0).uniform(-5, 0, 20_000)).tolist()))
    assert parse_cells_as_decimals(cells).tolist() == list(map(float, cells))


@pytest.mark.parametrize("max_length", [8, 16, 24])
def test_decimals_of_every_length_and_mark_offset_are_exact(max_length):
    digits = "".join(map(str, np.random.default_rng(0).integers(1, 9, max_length)))
    cells = [digits[:length] for length in range(1, max_length + 1)]
    cells += [f"{cell[:offset]}.{cell[offset:]}" for cell in cells[:-1] for offset in range(1, len(cell) + 1)]
    for cell, value in zip(cells, parse_cells_as_decimals(cells), strict=True):
        assert value == float(cell) or (np.isnan(value) and len(cell) > 16)


def test_decimals_at_a_tie_or_out_of_range_are_exact_or_left_unparsed():
    ties = [
        f"{2**exponent + step}{suffix}"
        for exponent in range(51, 66)
        for step in range(9)
        for suffix in ("", ".0", ".25", ".5")
    ]
    cells = [*ties, "1.5e-22", "1.5e-99", "0.00000000000000000000001", "9" * 24, "9" * 300]
    values, expected = parse_cells_as_decimals(cells), np.array(list(map(float, cells)))
    assert ((values == expected) | np.isnan(values)).all()
    assert np.isfinite(values).sum() > 100


@pytest.mark.parametrize("cell", ["", "e-05", ".5", "1.2.3", "1.5e-0x", "1.5x-05", "1.5e-05e-05", "-1", "1 "])
def test_other_cells_are_not_decimals(cell):
    np.testing.assert_array_equal(parse_cells_as_decimals([cell, "1.5e-05"]), [np.nan, 1.5e-5])


@pytest.mark.parametrize("density", [0, 0.005, 0.08, 0.5, 1])
@pytest.mark.parametrize("size", [64, 1001, 1024])
def test_bit_vector_equals_its_mask(size, density):
    mask = np.random.default_rng(0).random(size) < density
    bits, offsets = BitVector.from_masks([mask[:16], mask[16:]]), np.flatnonzero(mask)
    assert bits.rank(np.arange(size + 1)).tolist() == [0, *np.cumsum(mask)]
    assert bits.select(np.arange(offsets.size)).tolist() == bits.list_offsets().tolist() == offsets.tolist()
    assert (bits >> 5).list_offsets().tolist() == np.flatnonzero(mask[5:]).tolist()


@pytest.mark.parametrize("indices", [[0], [39, 0, 39], [7, 8], range(40)])
def test_extracted_columns_equal_the_cells(indices):
    cells = np.random.default_rng(0).choice(["", "0", "0.25", "é", "L. iners"], (3000, 40))
    cells[:, 1] = "1"
    lines = ["\t".join(f"c{index}" for index in range(40)), *map("\t".join, cells)]
    grid = TextGrid(split_records("\n".join(lines), "t"))
    assert grid.get_columns(indices) == cells[:, indices].T.tolist()
