"""Options for reading files into a cohort."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from annotated_types import Ge

from bvkit.core.errors import InputError

Unit = Literal["counts", "percent", "proportion", "copies", "log10-copies", "ct"]


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """Which files, columns and samples to use. The last options resolve ambiguous files."""

    metadata: Path | None = None
    """Table with one row per sample, if its columns are not in the abundance table."""
    taxonomy: Path | None = None
    """Table with each feature's lineage, if the features are IDs or sequences."""
    label: str | None = None
    """Column with the Nugent score, its category, the Amsel diagnosis or any two values."""
    outcome: str | None = None
    """What a positive label means, such as BV or preterm birth. By default, from the label column."""
    positive: str | None = None
    """Positive label value, or a cutoff for a numeric column, such as >=5."""
    negative: tuple[str, ...] = ()
    """Negative label value. Samples with neither this nor the positive value are excluded."""
    drop_intermediate: bool = False
    """Exclude Nugent 4-6, which otherwise counts as BV-negative."""
    population: str | None = None
    """Column by which results are stratified and audited, such as ethnicity."""
    subject: str | None = None
    """Column of subject IDs. By default, subjects are inferred from the metadata or the sample IDs."""
    independent: bool = False
    """Treat every sample as a different subject: infer no subjects, and group no duplicates."""
    study: str | None = None
    """Column of study names. By default, the one called study."""
    time: str | None = None
    """Column with each sample's time: a number, a date or an ordered visit."""
    group: str | None = None
    """Column with a trial arm, a site or another grouping."""
    covariate: tuple[str, ...] = ()
    """Metadata column to use as a predictor in addition to the taxa."""
    where: tuple[str, ...] = ()
    """Keep samples with COLUMN=VALUE; also !=, <, <=, > and >=. Repeat it for more values or columns."""
    min_depth: Annotated[int, Ge(0)] = 0
    """Exclude samples with fewer reads; 1 excludes the empty ones."""
    unit: Unit | None = None
    """Unit of the values, where the file does not show it."""
    targets: Path | None = None
    """Table with each qPCR target's taxon, slope and intercept or efficiency, and detection limit."""
    taxa_in: Literal["rows", "columns"] | None = None
    """Orientation of the table."""
    decimal: Literal["point", "comma"] | None = None
    """Decimal mark of the table."""
    blank_is_zero: bool = False
    """Read an empty or NA abundance as 0."""
    level: str | None = None
    """Distance label to read from a mothur file, or rank to read from a Kraken report."""
    sheet: str | None = None
    """Excel sheet or R object with the abundances."""
    metadata_sheet: str | None = None
    """Excel sheet or R object with the metadata."""
    id_column: str | None = None
    """Column of sample IDs."""
    taxon: tuple[str, ...] = ()
    """Column or row to read as a taxon; * matches any text."""
    not_taxon: tuple[str, ...] = ()
    """Column or row to read as metadata; * matches any text."""

    def __post_init__(self) -> None:
        if self.independent and self.subject is not None:
            raise InputError("`independent=True` contradicts `subject`. Omit one of them.")
        if self.negative and self.positive is None:
            raise InputError("`negative` requires `positive`, the positive label value.")
