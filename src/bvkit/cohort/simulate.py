"""Simulate cohorts with a known ground truth: planted taxa, populations and repeated measures."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from bvkit.cohort.cohort import Cohort
from bvkit.cohort.labels import Labels
from bvkit.cohort.table import AbundanceTable
from bvkit.core.errors import InputError
from bvkit.core.seeds import create_generator

PROTECTIVE = "Lactobacillus crispatus"
DYSBIOTIC = ("Gardnerella vaginalis", "Prevotella bivia", "Fannyhessea vaginae")
PLANTED = (PROTECTIVE, *DYSBIOTIC)
"""The taxa associated with BV in every population."""
POPULATION_SPECIFIC = "Sneathia vaginalis"
"""The taxon associated with BV in the first population only."""
_REMAINDER_TAXON = "Lactobacillus iners"
_BACKGROUND_TAXA = (
    "Bifidobacterium breve",
    *("Finegoldia", "Anaerococcus", "Peptoniphilus", "Corynebacterium", "Streptococcus", "Staphylococcus"),
    *("Ureaplasma", "Veillonella", "Enterococcus", "Actinomyces", "Campylobacter", "Haemophilus"),
)
_BV_PREVALENCE = 0.38
_BASELINE_PROBABILITY = 0.8  # A visit has the subject's baseline state; otherwise the state is redrawn.


def simulate(
    women: int = 240,
    taxa: int = 40,
    *,
    visits: int = 1,
    populations: Sequence[str] = ("Group A", "Group B"),
    signal: float = 1.0,
    seed: int = 0,
) -> Cohort:
    """Simulate a labelled cohort of read counts and Nugent scores.

    *Lactobacillus crispatus*, *Gardnerella vaginalis*, *Prevotella bivia* and *Fannyhessea vaginae* are
    associated with BV in every population, and *Sneathia vaginalis* in the first population only. Each
    subject has a persistent background composition, so repeated samples of one subject are correlated.

    Parameters
    ----------
    women : int, default 240
        The number of subjects.
    taxa : int, default 40
        The number of taxa; at least 6.
    visits : int, default 1
        The number of samples per subject.
    populations : sequence of str, default ("Group A", "Group B")
        The population names, assigned to subjects in rotation.
    signal : float, default 1.0
        A multiplier of every effect size. At 0 the label is independent of the taxa.
    seed : int, default 0
        The random seed.

    Returns
    -------
    Cohort
        A cohort of `women * visits` samples, with the metadata columns `nugent`, `population` and `woman`,
        and `day` (weekly) if `visits` is above 1.

    Raises
    ------
    InputError
        If `women` or `visits` is below 1, `taxa` is below 6, or `populations` is empty.

    Examples
    --------
    >>> import bvkit
    >>> bvkit.simulate(women=20, taxa=8, visits=3)
    <Cohort 'Simulated cohort': 60 samples x 8 features>
    """
    names = [*PLANTED, POPULATION_SPECIFIC, _REMAINDER_TAXON]
    if taxa < len(names) or women < 1 or visits < 1 or not populations:
        raise InputError(
            f"Simulation requires at least 1 subject, 1 visit, 1 population and {len(names)} taxa; got "
            f"{women=}, {visits=}, {populations=} and {taxa=}."
        )
    rng = create_generator(seed, "simulate")
    subject_index = np.repeat(np.arange(women), visits)
    population_index = subject_index % len(populations)
    baseline_bv = rng.random(women) < _BV_PREVALENCE
    has_bv = np.where(
        rng.random(subject_index.size) < _BASELINE_PROBABILITY,
        baseline_bv[subject_index],
        rng.random(subject_index.size) < _BV_PREVALENCE,
    )

    background_count = taxa - len(names)
    names += _BACKGROUND_TAXA[:background_count]
    names += [f"Simulated taxon {number}" for number in range(1, taxa - len(names) + 1)]
    effect = signal * (has_bv - 0.5)
    population_effect = np.where(
        population_index == 0, effect, signal * ((rng.random(subject_index.size) < _BV_PREVALENCE) - 0.5)
    )
    # Each planted relative abundance is bounded, and L. iners and B. breve absorb the remainder, so that
    # normalization does not make the other taxa depend on the label.
    effects = np.column_stack([-effect, effect, effect, effect, population_effect])
    logits = np.array([2.6, 2.6, 2.2, 2.0, 4.5]) * effects + rng.normal(-1, 1.3, effects.shape)
    planted = np.array([0.42, 0.17, 0.12, 0.08, 0.1]) / (1 + np.exp(-1.5 * logits))
    is_carried = rng.random((women, background_count)) < rng.beta(1.2, 3, background_count)
    background = (is_carried * rng.lognormal(0, 1, is_carried.shape))[subject_index] * rng.lognormal(
        0, 0.4, (subject_index.size, 1)
    )
    background *= 0.1 / (background.sum(axis=1, keepdims=True) + 0.2 * background_count + 1)
    remainder = 1 - planted.sum(axis=1) - background.sum(axis=1)
    background[:, :1] += (remainder * rng.uniform(0.2, 0.7, women)[subject_index])[:, None]
    relative_abundance = np.column_stack(
        [planted, 1 - planted.sum(axis=1) - background.sum(axis=1), background]
    )
    counts = rng.multinomial(rng.integers(2_000, 12_000, subject_index.size), relative_abundance)

    score = np.where(
        has_bv,
        rng.integers(7, 11, subject_index.size),
        np.minimum(rng.geometric(0.35, subject_index.size) - 1, 6),
    )
    sample_ids = tuple(f"sim{number:05d}" for number in range(1, subject_index.size + 1))
    population = np.array(populations, dtype=object)[population_index]
    subject = np.array([f"woman{number + 1:05d}" for number in subject_index], dtype=object)
    category = np.digitize(score, [4, 7]).astype(np.int8)
    metadata = {"nugent": score, "population": population, "woman": subject}
    named_columns = {"label": "nugent", "population": "population", "subject": "woman"}
    if visits > 1:
        metadata["day"], named_columns["time"] = np.tile(7 * np.arange(visits), women), "day"
    return Cohort(
        name="Simulated cohort",
        table=AbundanceTable(sparse.csr_array(counts.astype(float)), sample_ids, tuple(names), "counts"),
        metadata=pd.DataFrame(metadata, index=list(sample_ids)),
        labels=Labels(
            "nugent", "nugent", "Nugent 7-10 against 0-6", has_bv.astype(np.int8), score * 1.0, category
        ),
        population=population,
        subject=subject,
        notes=("These data are simulated. They describe no real subjects.",),
        simulated=True,
        named_columns=named_columns,
    )
