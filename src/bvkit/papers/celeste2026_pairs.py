"""Reproduce the shotgun validation of taxon pairs (Fig 4) of Celeste et al. 2026."""

from typing import Any

import pandas as pd

from bvkit.analyses.validate.boundaries import BEST_IN_HINDSIGHT, SELECTED_IN_TRAINING
from bvkit.analyses.validate.compute import ValidateResult
from bvkit.cohort.cohort import Cohort
from bvkit.core.settings.base import FitSettings
from bvkit.evaluation.intervals import from_columns
from bvkit.papers.celeste2026_grid import MISSING_RACE_WARNING
from bvkit.papers.claims import Claim, build_untestable_claim, evaluate_claim
from bvkit.report.blocks import Section, Table
from bvkit.report.formatting import format_interval
from bvkit.training.dataset import TOTAL, Dataset

_ACCURACY_TOLERANCE = 0.05
_PUBLISHED_PAIR = "the paper's pair"


def reproduce_pairs(
    paper: dict[str, Any], training: Cohort, validation: ValidateResult
) -> tuple[Section, list[Claim]]:
    """Reproduce Fig 4H: the balanced accuracy of each population's best taxon pair, on the LSVF cohort."""
    maps, choices = (validation.tables[name] for name in ("boundaries", "boundary_choice"))
    rows = []
    for name, published in paper["populations"].items():
        is_published_pair = (maps[["taxon_x", "taxon_y"]] == published["pair"]).all(axis=1)
        candidates = pd.concat([maps[is_published_pair].assign(choice=_PUBLISHED_PAIR), choices])
        population_rows = candidates[(candidates["population"] == name) & (candidates["trained_on"] == name)]
        rows.append(
            population_rows.assign(published_best=published["pair_balanced_accuracy"]).dropna(
                subset="balanced_accuracy"
            )
        )
    table = pd.concat(rows, ignore_index=True)
    table["pair"] = table["name_y"] + " against " + table["name_x"]
    table["ours"] = [format_interval(*from_columns(row, "balanced_accuracy")) for _, row in table.iterrows()]
    display_columns = ["population", "choice", "pair", "women", "published_best"]
    cohort_caveat = (
        f"The paper's {paper['validation']['samples']:,} samples come from four studies. Only LSVF's "
        f"{len(validation.cohort.table.sample_ids)} have usable Nugent scores in the public file, "
        "whose profiles are also from a later analysis."
    )
    section = Section(
        "figure_4",
        "The paper's best pairs on shotgun data",
        "The paper reports the pair that scored best on the validation samples. That pair is compared "
        "with our best pair in hindsight, and with the pair selected on the training data. Only the last is "
        "an unbiased test.",
        warnings=[cohort_caveat],
        blocks=[
            Table(
                "Balanced accuracy on LSVF, with 95% confidence intervals.", table[[*display_columns, "ours"]]
            )
        ],
        tables={"best_pairs": table[[*display_columns, *table.filter(regex="^balanced_accuracy")]]},
    )
    shift_caveat = (
        "In samples without BV, the mean relative abundance of Gardnerella is {:.1%} in the 16S training "
        "data and {:.1%} in LSVF. Such a shift moves samples across any boundary on that axis."
    ).format(*map(_compute_gardnerella_in_negatives, (training, validation.cohort)))
    return section, _evaluate_pair_claims(paper, table, cohort_caveat, shift_caveat)


def _compute_gardnerella_in_negatives(cohort: Cohort) -> float:
    genera = Dataset.from_cohort(cohort, FitSettings(rank="genus"))
    return float(genera.X[genera.y == 0, genera.display_names.index("Gardnerella")].mean())


def _evaluate_pair_claims(
    paper: dict[str, Any], table: pd.DataFrame, cohort_caveat: str, shift_caveat: str
) -> list[Claim]:
    total = table[table["population"] == TOTAL].set_index("choice")
    titles = {
        _PUBLISHED_PAIR: "Total on shotgun data: Gardnerella against L. iners",
        BEST_IN_HINDSIGHT: "Total on shotgun data: the best pair in hindsight",
    }
    claims = [
        evaluate_claim(
            titles[choice],
            f"{row['published_best']:.2f}",
            f"{row['balanced_accuracy']:.2f}",
            rule_holds=abs(row["balanced_accuracy"] - row["published_best"]) <= _ACCURACY_TOLERANCE,
            rule=f"within {_ACCURACY_TOLERANCE} of the published value",
            spread=f"{row['pair']}: {row['ours']}",
            reason=f"{cohort_caveat} {shift_caveat}",
        )
        for choice, row in total.loc[list(titles)].iterrows()
    ]
    selected = total.loc[SELECTED_IN_TRAINING]
    claims.append(
        evaluate_claim(
            "A map from 16S data still predicts BV in shotgun data",
            "above chance",
            f"{selected['balanced_accuracy']:.2f}",
            rule_holds=selected["balanced_accuracy_low"] > 0.5,
            rule="the lower 95% confidence limit of the pair selected in training is above 0.5",
            spread=f"{selected['pair']}: {selected['ours']}",
        )
    )
    for name, published in paper["populations"].items():
        if name != TOTAL:
            observed = table[(table["population"] == name) & (table["choice"] == _PUBLISHED_PAIR)]["ours"]
            claims.append(
                build_untestable_claim(
                    f"{name} on shotgun data: {' against '.join(reversed(published['pair']))}",
                    f"{published['pair_balanced_accuracy']:.2f}",
                    f"{MISSING_RACE_WARNING} {cohort_caveat}"
                    + ("" if len(observed) else " LSVF gives no score for this map."),
                    "".join(observed),
                )
            )
    return claims
