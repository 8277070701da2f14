"""Beck and Foster 2015: the subset study on Ravel by Nugent, and on Srinivasan by Nugent and by Amsel."""

from dataclasses import replace
from typing import Any

import pandas as pd

from bvkit.analyses.subsets.compute import SubsetResult, compute_subset_importance
from bvkit.analyses.subsets.section import build_sections
from bvkit.analyses.subsets.settings import SubsetSettings
from bvkit.cohort.covariates import add_covariates
from bvkit.core.settings.base import RunSettings, project_settings
from bvkit.core.settings.input import InputOptions
from bvkit.execution.tasks import Runner
from bvkit.io.load import load_cohort
from bvkit.papers.claims import Claim, build_untestable_claim, evaluate_claim, evaluate_top_features_claim
from bvkit.papers.reproduction import Reproduction, load_published_values
from bvkit.report.blocks import Section, Table
from bvkit.report.formatting import format_list
from bvkit.training.dataset import Dataset

# The paper's claims are qualitative. These thresholds make them testable.
_MAX_AUC_DIFFERENCE = 0.02
_MAX_WINDOW_AUC_DROP = 0.05
_MIN_LEARNER_CORRELATION = 0.8
_MIN_PEARSON_CORRELATION = 0.7
_LEAKAGE_WARNING = (
    "The paper's text includes pH and symptoms as features. pH, clue cells, whiff and discharge define the "
    "Amsel label, so they leak it to the model. Only the reproduce command allows these features."
)


def reproduce(settings: RunSettings, runner: Runner) -> Reproduction:
    """Run the three studies with their clinical features, and Srinivasan's again on taxa alone."""
    paper = load_published_values("beck2015")
    paper_sizes = {} if settings.effort == "quick" else {"subsets": 3000, "subset_trees": 500}
    subset_settings = project_settings(SubsetSettings, settings, **paper_sizes)
    results, taxa_only, cohorts, sections, claims = {}, {}, [], [], []
    for key, study in paper["studies"].items():
        title, cohort = study["title"], load_cohort(study["cohort"], InputOptions(label=study["label"]))
        cohorts.append(add_covariates(cohort, study["clinical"]))
        dataset = Dataset.from_cohort(cohorts[-1], subset_settings)
        result = results[key] = compute_subset_importance(dataset, subset_settings, runner.with_scope(title))
        leakage_warnings = [_LEAKAGE_WARNING] if study["label"] == "amsel" else []
        claims += [
            _evaluate_cohort_size(study, dataset),
            *_evaluate_subset_claims(title, result),
            _evaluate_redundancy(title, result, *leakage_warnings),
            evaluate_logistic_stability(title, result.tables["sliding_window"]),
        ]
        sections += [
            replace(section, warnings=leakage_warnings + section.warnings).with_prefix(key, title)
            for section in build_sections(result)
        ]
        if study["cohort"] == "srinivasan2012":  # Only the top-N results are used, so 10 subsets suffice.
            reduced_settings = replace(subset_settings, subsets=10)
            taxa_only[key] = compute_subset_importance(
                Dataset.from_cohort(cohort, subset_settings),
                reduced_settings,
                runner.with_scope(f"{title}, taxa only"),
            )
            claims.append(_evaluate_redundancy(f"{title}, on taxa alone", taxa_only[key]))
    claims = [
        *_evaluate_top_features(paper["ravel_top"], results["ravel_nugent"]),
        _evaluate_nugent_versus_amsel(
            "with pH and symptoms", results, f"{_LEAKAGE_WARNING} The next claim excludes them."
        ),
        _evaluate_nugent_versus_amsel("on taxa alone", taxa_only),
        *claims,
    ]
    return Reproduction([_build_table_1_section(paper, results, taxa_only), *sections], claims, cohorts)


def _sort_by_paper_importance(result: SubsetResult) -> pd.DataFrame:
    return result.tables["subset_importance"].sort_values("paper_importance", ascending=False, kind="stable")


def _evaluate_top_features(published: list[str], result: SubsetResult) -> list[Claim]:
    by_paper_importance, by_bvkit_importance = (
        _sort_by_paper_importance(result),
        result.tables["subset_importance"],
    )
    return [
        evaluate_top_features_claim(
            "Ravel's top 15, by the paper's subset importance",
            published,
            list(by_paper_importance["feature"]),
        ),
        evaluate_top_features_claim(
            "Ravel's top 15, by bvkit's subset importance", published, list(by_bvkit_importance["feature"])
        ),
        build_untestable_claim(
            "Srinivasan's top 15 under each label",
            "Table 1",
            "bvkit includes only the Ravel column of that table. The report lists the observed rankings.",
        ),
    ]


def _evaluate_cohort_size(study: dict[str, Any], dataset: Dataset) -> Claim:
    observed, published = (dataset.y.size, int(dataset.y.sum())), (study["women"], study["with_bv"])
    return evaluate_claim(
        f"{study['title']}: subject count and BV count",
        format_list(published),
        format_list(observed),
        rule_holds=observed == published,
        rule="the same counts",
        reason="" if observed == published else f"The public copy has a label for {observed[0]} subjects.",
    )


def _evaluate_subset_claims(title: str, result: SubsetResult) -> list[Claim]:
    summary, top_n = result.tables["top_n_summary"], result.tables["top_n"]
    auc_by_learner = top_n[top_n["features"] >= 2].groupby("learner")["auc"].mean()
    agreement = result.tables["importance_agreement"].set_index(["measure", "other"])
    learner_agreement = agreement.loc["importance_forest", "importance_logistic"]
    pearson_agreement = agreement.loc["importance", "abs_pearson_r"]
    return [
        evaluate_claim(
            f"{title}: five features suffice",
            "high AUC with five or fewer",
            f"AUC {summary['auc'].mean():.3f} with 5 and {summary['auc_many'].mean():.3f} with 25",
            rule_holds=summary["gain"].mean() <= _MAX_AUC_DIFFERENCE,
            rule=f"the top 25 add at most {_MAX_AUC_DIFFERENCE}, on average over rankings and learners",
            spread=f"gains from {summary['gain'].min():.3f} to {summary['gain'].max():.3f}",
        ),
        evaluate_claim(
            f"{title}: forest and logistic regression have similar AUC",
            "nearly identical",
            f"AUC {auc_by_learner['forest']:.3f} and {auc_by_learner['logistic']:.3f}",
            rule_holds=abs(auc_by_learner["forest"] - auc_by_learner["logistic"]) <= _MAX_AUC_DIFFERENCE,
            rule=f"within {_MAX_AUC_DIFFERENCE}, on average over the top 2 to 25 features",
        ),
        _evaluate_correlation(
            f"{title}: forest and logistic regression give similar importances",
            learner_agreement,
            _MIN_LEARNER_CORRELATION,
        ),
        _evaluate_correlation(
            f"{title}: subset importance correlates with absolute Pearson's r",
            pearson_agreement,
            _MIN_PEARSON_CORRELATION,
        ),
    ]


def _evaluate_redundancy(title: str, result: SubsetResult, caveat: str = "") -> Claim:
    window_auc = (
        result.tables["sliding_window"].query("ranking != 'logistic'").groupby("first_place")["auc"].mean()
    )
    return evaluate_claim(
        f"{title}: lower-ranked features can replace the best",
        "stable AUC under the forest's and ReliefF's rankings",
        f"AUC {window_auc[1]:.3f} at ranks 1-5 and {window_auc[6]:.3f} at ranks 6-10",
        rule_holds=window_auc[1] - window_auc[6] <= _MAX_WINDOW_AUC_DROP,
        rule=f"a decrease of at most {_MAX_WINDOW_AUC_DROP}",
        reason=caveat,
    )


def evaluate_logistic_stability(title: str, sliding_window: pd.DataFrame) -> Claim:
    """Evaluate whether AUC decreases most under the logistic ranking, from ranks 1-5 to ranks 6-10."""
    auc = sliding_window.pivot_table(index="ranking", columns="first_place", values="auc")
    decrease = auc[1] - auc[6]
    return evaluate_claim(
        f"{title}: AUC is less stable along the logistic ranking",
        "less stable than along the forest's and ReliefF's",
        f"AUC decreases by {decrease['logistic']:z.3f} from ranks 1-5 to ranks 6-10",
        rule_holds=decrease["logistic"] > decrease.drop("logistic").max(),
        rule="a larger decrease than under both other rankings, on average over learners",
        spread=f"forest {decrease['forest']:z.3f}, ReliefF {decrease['relieff']:z.3f}",
        reason="The paper ranks by mean coefficient magnitude over its standard deviation across folds, "
        "which uses test samples. bvkit ranks by each training set's standardised lasso coefficients.",
    )


def _evaluate_correlation(claim: str, row: pd.Series, min_correlation: float) -> Claim:
    return evaluate_claim(
        claim,
        "similar",
        f"r = {row['pearson']:.2f} over {row['features']:.0f} features",
        rule_holds=row["pearson"] >= min_correlation,
        rule=f"r of at least {min_correlation}",
        spread=f"rank correlation {row['spearman']:.2f}; {row['shared']:.0f} of the top 15 shared",
    )


def _evaluate_nugent_versus_amsel(features: str, results: dict[str, SubsetResult], caveat: str = "") -> Claim:
    nugent, amsel = (
        results[f"srinivasan_{key}"].tables["top_n_summary"]["auc"] for key in ("nugent", "amsel")
    )
    return evaluate_claim(
        f"Srinivasan, {features}: Nugent BV is easier to recognise than Amsel BV",
        "higher AUC for Nugent",
        f"AUC {nugent.mean():.3f} for Nugent and {amsel.mean():.3f} for Amsel",
        rule_holds=nugent.mean() > amsel.mean(),
        rule="higher AUC of the top five, on average over rankings and learners",
        spread=f"differences from {(nugent - amsel).min():.3f} to {(nugent - amsel).max():.3f}",
        reason=caveat,
    )


def _build_table_1_section(
    paper: dict[str, Any], results: dict[str, SubsetResult], taxa_only: dict[str, SubsetResult]
) -> Section:
    published, titles = paper["ravel_top"], {key: study["title"] for key, study in paper["studies"].items()}
    observed = {
        titles[key]: list(_sort_by_paper_importance(result)["feature"])[: len(published)]
        for key, result in results.items()
    }
    table = pd.DataFrame(
        {"place": range(1, len(published) + 1), "Ravel, as published": published, **observed}
    )
    summaries = {titles[key]: result.tables["top_n_summary"] for key, result in taxa_only.items()}
    taxa_only_summary = pd.concat(summaries, names=["study"]).reset_index("study").reset_index(drop=True)
    return Section(
        "table_1",
        "The paper's Table 1",
        "The top features by the paper's importance measure: the mean AUC of the random subsets that contain "
        "a feature, averaged over random forest and logistic regression. The following sections reproduce "
        "the paper's four figures for each study.",
        blocks=[
            Table("The top 15 of each study.", table),
            Table(
                "Srinivasan on taxa alone: AUC of the top five, and the gain from 25.",
                taxa_only_summary,
                collapsed=True,
            ),
        ],
        tables={"table_1": table, "srinivasan_taxa_only": taxa_only_summary},
        methods=(
            "Unlike in the paper, the lasso's ranking uses each fold's training samples alone: pooling "
            "coefficients over the folds would leak test samples into the ranking."
        ),
    )
