"""The cards of the shipped models."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bvkit.analyses.train.card import RESEARCH_ONLY
from bvkit.cohort.cohort import Cohort
from bvkit.core.version import __version__
from bvkit.inference.named_models import BUILTIN
from bvkit.io.datasets import get_public_cohorts
from scripts.builtin.cohorts import COHORTS
from scripts.builtin.guilds import GROUPS
from scripts.builtin.performance import MEAN

_METHOD = (
    "Each cohort was scored by a model that was fitted on the other cohorts, through the path "
    "that `predict` takes. A no-call counts as half an error. Intervals are 95% and resample women within "
    "these cohorts: they do not cover the differences between cohorts."
)
POPULATION_LIMITATION = (
    "Six training cohorts are from the United States and one is from Tanzania, mostly of women of "
    "reproductive age. It was not tested in pregnancy, after menopause, or in other countries."
)
_LIMITS = (
    RESEARCH_ONLY,
    "It predicts a Nugent score of 7-10, not symptoms or the Amsel diagnosis.",
    "Its figures are somewhat optimistic. Each cohort was scored by a model fitted without it, but the "
    "model's form, guilds and penalty were chosen while looking at results on these cohorts.",
    POPULATION_LIMITATION,
    "Run background is corrected only in a batch of at least 20 samples that has both Lactobacillus-rich "
    "and Lactobacillus-poor samples. Uncorrected background causes false positives.",
    "Most errors are intermediate slides (Nugent 4-6) that it calls positive. This is worst in the one "
    "shotgun cohort.",
    "It counts suspected identities with their organism: Shuttleworthia and unresolved Lachnospiraceae with "
    "BVAB1; Fastidiosipila, unresolved Clostridium and unresolved Ruminococcaceae with BVAB2; Eggerthella, "
    "DNF00809 and Adlercreutzia with Berryella; and GTDB's unresolved Bifidobacterium with Gardnerella.",
    "Its probabilities assume the training cohorts' mean prevalence of BV. The threshold is under 0.5 "
    "because it weights sensitivity and specificity equally.",
)


def build_builtin_card(cohorts: Sequence[Cohort], tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
    """Build the card: training cohorts, leave-one-cohort-out performance and limitations."""
    summary = f"A sum of monotone curves on guilds of bacteria, {describe_training(tables, BUILTIN)}"
    inputs = {name: list(members) for name, members in GROUPS.items()}
    return build_card(cohorts, tables, summary, _LIMITS) | {"inputs": inputs}


def describe_training(tables: Mapping[str, pd.DataFrame], model_name: str) -> str:
    """Complete a card's summary with the training data and the leave-one-cohort-out performance."""
    by_cohort = tables["by_cohort"].set_index(["model", "cohort"]).loc[model_name]
    mean = by_cohort.loc[MEAN]
    return (
        f"fitted on {mean['samples']:,.0f} samples of {mean['women']:,.0f} women in {len(by_cohort) - 1} "
        "cohorts (Nugent 7-10 against 0-6). On a cohort left out, its mean balanced accuracy is "
        f"{mean['balanced_accuracy']:.3f} and its AUC {mean['auc']:.3f}."
    )


def build_card(
    cohorts: Sequence[Cohort], tables: Mapping[str, pd.DataFrame], summary: str, limits: Sequence[str]
) -> dict[str, Any]:
    """Build the entries that the shipped models' cards have in common."""
    public_cohorts = get_public_cohorts()
    return {
        "summary": summary,
        "cohorts": [cohort.name for cohort in cohorts],
        "cohort_details": {
            cohort.name: COHORTS[cohort.name]._asdict() for cohort in cohorts if cohort.name in COHORTS
        },
        "credit": [public_cohorts[cohort.name].credit for cohort in cohorts if cohort.name in public_cohorts],
        "checksums": sorted(digest for cohort in cohorts for digest in cohort.checksums.values()),
        "trained_by": f"bvkit {__version__}",
        "method": _METHOD,
        **{
            name: json.loads(table.to_json(orient="records", double_precision=4))
            for name, table in tables.items()
        },
        "limits": list(limits),
    }
