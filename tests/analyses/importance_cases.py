"""Dataset factories for the tests of `rank` and `subsets`."""

from dataclasses import replace

import numpy as np

from bvkit.analyses.rank.settings import RankSettings
from bvkit.analyses.subsets.settings import SubsetSettings
from bvkit.cohort.simulate import simulate
from bvkit.core.settings.base import FitSettings
from bvkit.training.dataset import Dataset

RANK_SETTINGS = RankSettings(effort="quick", trees=30)
SUBSET_SETTINGS = SubsetSettings(effort="quick", trees=30)


def simulate_dataset(*sizes, **options):
    return Dataset.from_cohort(simulate(*sizes, **options), FitSettings())


def replace_features(dataset, X):
    names = tuple(f"taxon {index}" for index in range(X.shape[1]))
    return replace(dataset, X=X, features=names, display_names=names, is_taxon=np.ones(len(names), bool))


def permute_labels(dataset, seed=0):
    return replace(dataset, y=np.random.default_rng(seed).permutation(dataset.y))
