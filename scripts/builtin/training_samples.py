"""Training samples of the built-in model, with targets, weights and data augmentation."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy.stats import loguniform

from bvkit.cohort.cohort import Cohort
from bvkit.cohort.labels import MISSING
from bvkit.core.seeds import create_generator
from bvkit.core.settings.calls import CallSettings
from bvkit.inference.decontamination import decontaminate
from bvkit.inference.model_alignment import ModelAlignment
from bvkit.model.categories import BV
from bvkit.model.inputs import Inputs
from bvkit.model.model import Model
from bvkit.model.scorers import LinearScorer
from bvkit.training import distortion
from scripts.builtin.curves import compute_basis
from scripts.builtin.guilds import (
    GROUPS,
    INERS,
    LACTOBACILLI,
    OTHER_SPECIES,
    UNRESOLVED,
    build_guild_inputs,
    build_guild_steps,
)

_COPY_COUNT = 10
_GENUS_ONLY_RATE = 0.2
_DEPTH_RANGE = (500, 50_000)


@dataclass(frozen=True, eq=False)
class TrainingSamples:
    """Labelled samples."""

    relative_abundance: np.ndarray
    """Shape (samples, `GROUPS`)."""
    category: np.ndarray
    nugent: np.ndarray
    weight: np.ndarray
    """Equal in total for each cohort, and for each class within it."""
    natural_weight: np.ndarray
    """Equal in total for each cohort, with the classes at their prevalence."""

    @classmethod
    def from_cohort(cls, cohort: Cohort) -> TrainingSamples:
        """Convert the samples that have a Nugent category. A subject with n samples has weight sqrt(n)."""
        assert cohort.labels is not None
        rows = np.flatnonzero(cohort.labels.category != MISSING)
        labels = cohort.labels.take(rows)
        subject_ids = rows if cohort.subject is None else cohort.subject[rows]
        _, subject_indices, sample_counts = np.unique(subject_ids, return_inverse=True, return_counts=True)
        weight = sample_counts[subject_indices] ** -0.5
        return cls(
            relative_abundance=compute_decontaminated_inputs(cohort, build_guild_inputs())[rows],
            category=labels.category.astype(np.intp),
            nugent=distortion.impute_nugent(labels),
            weight=weight / (2 * np.bincount(labels.y, weight)[labels.y]),
            natural_weight=weight / weight.sum(),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[TrainingSamples]) -> TrainingSamples:
        """Concatenate `parts`, and normalise the weights to sum to 1."""
        samples = cls(
            *(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls))
        )
        return replace(
            samples, weight=samples.weight / len(parts), natural_weight=samples.natural_weight / len(parts)
        )

    @property
    def y(self) -> np.ndarray:
        return (self.category == BV).astype(np.intp)

    @cached_property
    def basis(self) -> np.ndarray:
        """The basis function values of every guild's curve."""
        combine, log = build_guild_steps()
        return compute_basis(log.apply(combine.apply(self.relative_abundance)))

    def augment(self, seed: int, key: str) -> TrainingSamples:
        """Return copies with simulated primer bias, genus-only names, sequencing depth and cross-talk."""
        rng = create_generator(seed, "distort", key)
        samples = TrainingSamples.concatenate([self] * _COPY_COUNT)
        column_indices = {name: index for index, name in enumerate(GROUPS)}
        relative_abundance = np.column_stack(
            [samples.relative_abundance, np.maximum(1 - samples.relative_abundance.sum(axis=1), 0)]
        )
        cross_talk = distortion.draw_cross_talk(len(relative_abundance), rng)
        relative_abundance += cross_talk * (samples.weight @ relative_abundance - relative_abundance)
        efficiency = rng.lognormal(0, distortion.LOG_EFFICIENCY_SD, relative_abundance.shape)
        efficiency[:, [column_indices[name] for name in LACTOBACILLI]] = efficiency[
            :, [column_indices[INERS]]
        ]
        efficiency[:, column_indices["Gardnerella"]] *= distortion.draw_gardnerella_recovery(
            len(efficiency), rng
        )
        relative_abundance *= efficiency
        is_genus_only = rng.random(len(relative_abundance)) < _GENUS_ONLY_RATE
        for species in (INERS, OTHER_SPECIES):
            relative_abundance[is_genus_only, column_indices[UNRESOLVED]] += relative_abundance[
                is_genus_only, column_indices[species]
            ]
            relative_abundance[is_genus_only, column_indices[species]] = 0
        depth = loguniform.rvs(*_DEPTH_RANGE, size=len(relative_abundance), random_state=rng).astype(np.intp)
        reads = rng.multinomial(depth, relative_abundance / relative_abundance.sum(axis=1, keepdims=True))
        return replace(samples, relative_abundance=reads[:, :-1] / depth[:, None])


def compute_decontaminated_inputs(cohort: Cohort, inputs: Inputs) -> np.ndarray:
    """Return each sample's `inputs` as `predict` computes them for a model with `decontaminate`."""
    alignment = decontaminate_cohort(cohort, inputs)
    return np.vstack([alignment.build_mean_inputs(batch) for batch in alignment.iter_batches()])


def decontaminate_cohort(cohort: Cohort, inputs: Inputs) -> ModelAlignment:
    """Align `cohort` with `inputs`, and remove its reagent reads and run background."""
    scorer = LinearScorer(coef=np.zeros(inputs.column_count), intercept=0.0)
    unfitted = Model(name="unfitted", inputs=inputs, scorer=scorer, decontaminate=True)
    return decontaminate(ModelAlignment(unfitted, cohort.table), cohort, CallSettings())
