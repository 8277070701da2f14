"""The cohort: an abundance table with per-sample labels and metadata."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bvkit.cohort.labels import Labels
from bvkit.cohort.table import AbundanceTable
from bvkit.core.outcome import BV


@dataclass(frozen=True)
class Origin:
    """The provenance of a cohort's abundance table."""

    format: str = "in memory"
    orientation: str = ""
    """Either "taxa in rows" or "taxa in columns", where the format allows both."""
    non_taxon_fields: tuple[str, ...] = ()
    """The names of the input columns or rows that were not parsed as taxa."""
    excluded_samples: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The IDs of the excluded samples, keyed by the reason for exclusion."""


@dataclass(frozen=True, eq=False)
class Cohort:
    """An abundance table with per-sample labels and metadata: the input of every analysis.

    Create one with `read`, `from_frames` or `simulate`. Every per-sample attribute is in the row order of
    `table`.

    Attributes
    ----------
    name : str
        The name shown in reports and messages.
    table : AbundanceTable
        The sparse abundances, with samples in rows and features in columns.
    metadata : pandas.DataFrame
        All metadata columns, indexed by sample ID.
    labels : Labels or None
        The labels; None for an unlabelled cohort.
    population : numpy.ndarray or None
        The population of each sample, as strings; empty where unknown.
    subject : numpy.ndarray or None
        The subject ID of each sample, as non-empty strings.
    study : numpy.ndarray or None
        The study of each sample, as strings.
    covariates : dict of str to numpy.ndarray
        Numeric predictors in addition to the taxa; NaN where missing.
    notes : tuple of str
        Notes on how the input was parsed.
    checksums : dict of str to str
        The SHA-256 digest of each input file, keyed by its path.
    simulated : bool
        Whether the data are simulated.
    origin : Origin
        The input format, the orientation, and the excluded fields and samples.
    named_columns : dict of str to str
        The metadata column in each role: label, subject, population, study, time or group.
    group : numpy.ndarray or None
        The trial arm, site or other group of each sample, as strings; empty where unknown.
    outcome : str
        What a positive label means: "BV", or another name such as "preterm birth".
    is_subject_inferred : bool
        Whether `subject` was inferred from the IDs or from an undeclared column.
    duplicate_ids : numpy.ndarray or None
        An integer per sample, equal among duplicate samples; None until they have been searched for.

    Examples
    --------
    >>> import bvkit
    >>> cohort = bvkit.simulate(30, 10)
    >>> cohort
    <Cohort 'Simulated cohort': 30 samples x 10 features>
    >>> cohort.table.features[0]
    'Lactobacillus crispatus'
    """

    name: str
    table: AbundanceTable
    metadata: pd.DataFrame
    labels: Labels | None = None
    population: np.ndarray | None = None
    subject: np.ndarray | None = None
    study: np.ndarray | None = None
    covariates: dict[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    checksums: dict[str, str] = field(default_factory=dict)
    simulated: bool = False
    origin: Origin = field(default_factory=Origin)
    named_columns: dict[str, str] = field(default_factory=dict)
    group: np.ndarray | None = None
    outcome: str = BV
    is_subject_inferred: bool = False
    duplicate_ids: np.ndarray | None = None

    @property
    def is_bv(self) -> bool:
        """Whether the outcome is bacterial vaginosis."""
        return self.outcome == BV

    def __repr__(self) -> str:
        sample_count, feature_count = self.table.values.shape
        return f"<Cohort {self.name!r}: {sample_count:,} samples x {feature_count:,} features>"

    def take(self, rows: np.ndarray) -> Cohort:
        """Select samples by index.

        Parameters
        ----------
        rows : numpy.ndarray
            Integer row indices into `table`, in the requested order.

        Returns
        -------
        Cohort
            A new cohort with every per-sample attribute restricted to `rows`.

        Raises
        ------
        IndexError
            If an index is out of range.

        Examples
        --------
        >>> import bvkit
        >>> import numpy as np
        >>> bvkit.simulate(30, 10).take(np.array([2, 0])).table.sample_ids
        ('sim00003', 'sim00001')
        """
        return replace(
            self,
            table=self.table.take(rows),
            metadata=self.metadata.iloc[rows],
            labels=None if self.labels is None else self.labels.take(rows),
            population=None if self.population is None else self.population[rows],
            subject=None if self.subject is None else self.subject[rows],
            study=None if self.study is None else self.study[rows],
            group=None if self.group is None else self.group[rows],
            duplicate_ids=None if self.duplicate_ids is None else self.duplicate_ids[rows],
            covariates={name: values[rows] for name, values in self.covariates.items()},
        )
