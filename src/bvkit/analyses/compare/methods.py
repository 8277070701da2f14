"""The methods paragraph of a comparison, built from its settings and fits."""

from collections.abc import Iterator

import numpy as np

from bvkit.analyses.compare.result import CompareResult
from bvkit.analyses.compare.selection import sort_by_preference
from bvkit.analyses.compare.settings import CompareSettings
from bvkit.analyses.compare.tables import LACTOBACILLUS_RULE
from bvkit.analyses.summary.populations import GAP_METHODS
from bvkit.evaluation.intervals import DRAW_COUNT
from bvkit.model.preprocess import PSEUDO_ABUNDANCE
from bvkit.report.formatting import format_count, format_list
from bvkit.training.dataset import MIN_SUBJECTS_PER_CLASS, TOTAL
from bvkit.training.learners.registry import LEARNER_REGISTRY, get_learner_display_name
from bvkit.training.selectors import DEFAULT_TOP_COUNT

_LEARNER_CITATIONS = {
    "logistic": "Friedman et al. 2010, J Stat Softw 33:1",
    "forest": "Breiman 2001, Mach Learn 45:5",
    "svm": "Cortes and Vapnik 1995, Mach Learn 20:273",
    "mlp": "Rumelhart et al. 1986, Nature 323:533",
    "xgboost": "Chen and Guestrin 2016, Proc KDD 785",
}
_SELECTOR_DESCRIPTIONS = {
    "none": "all features",
    "ftest": f"the {DEFAULT_TOP_COUNT} features with the largest ANOVA F",
    "ttest": "features with a t-test p < 0.05",
    "pbsig": "features with a point-biserial p < 0.02",
    "pbcorr": "features with a point-biserial |r| > 0.4",
    "pbcorr_signed": "features with a point-biserial r > 0.4",
    "gini": "the features of one Gini decision tree",
}
_TRANSFORM_DESCRIPTIONS = {
    "shares": "relative abundances",
    "log": f"log relative abundances (pseudocount {PSEUDO_ABUNDANCE:g})",
    "clr": f"centred log-ratios (pseudocount {PSEUDO_ABUNDANCE:g}; Aitchison 1982, J R Stat Soc B 44:139)",
}


def describe_scheme(settings: CompareSettings) -> str:
    """Describe the splitting scheme, as the object of "tested on"."""
    count = settings.repeat_count
    return {
        "holdout": f"{format_count(count, 'hold-out')} of {settings.test_fraction:.0%} of the subjects",
        "kfold": f"{format_count(count, 'repeat')} of {settings.test_folds}-fold cross-validation",
        "study": "each study in turn, with the others for training",
    }[settings.resolved_scheme]


def describe_methods(result: CompareResult) -> str:
    """Describe the procedure as it was run."""
    steps = (_describe_data, _describe_grid, _describe_fitting, _describe_choice, _describe_inference)
    return " ".join(sentence for describe_step in steps for sentence in describe_step(result))


def _describe_data(result: CompareResult) -> Iterator[str]:
    dataset, settings = result.dataset, result.settings
    labels, subject_count = dataset.cohort.labels, np.unique(dataset.subject_ids).size
    yield (
        f"Models were compared on {dataset.y.size:,} samples from {subject_count:,} subjects, of which "
        f"{int(dataset.y.sum()):,} samples were positive{f' ({labels.definition})' if labels else ''}."
    )
    features = format_count(int(dataset.is_taxon.sum()), "feature")
    predictors = f"the {_TRANSFORM_DESCRIPTIONS[settings.transform]} of {features}"
    if settings.rank:
        predictors += f" at {settings.rank} rank"
    if settings.min_prevalence:
        predictors += f", kept if present in at least {100 * settings.min_prevalence:g}% of training samples"
    if covariates := dataset.cohort.covariates:
        predictors += f", and {format_list(covariates)}, with missing values set to the training median"
    yield f"The predictors were {predictors}."


def _describe_grid(result: CompareResult) -> Iterator[str]:
    dataset, settings = result.dataset, result.settings
    models = [
        get_learner_display_name(model)
        + (f" ({_LEARNER_CITATIONS[model]})" if model in _LEARNER_CITATIONS else "")
        for model in dict.fromkeys(pipeline.model for pipeline in result.pipelines)
    ]
    selectors = [
        _SELECTOR_DESCRIPTIONS.get(name, f"the top {DEFAULT_TOP_COUNT} features of the {name} ranking")
        for name in dict.fromkeys(pipeline.selector for pipeline in result.pipelines)
    ]
    yield f"We fitted {format_list(models)} on {format_list(selectors)}."
    design = describe_scheme(settings)
    if settings.scheme != "study":
        design += f", stratified by {'label and population' if len(result.splits) > 1 else 'label'}"
    if np.unique(dataset.subject_ids).size < dataset.y.size:
        design += ", with samples grouped by subject"
    yield f"Each pipeline was tested on {design} (seed {settings.seed})."
    if skipped_count := sum(len(result.pipelines) - len(each) for each in result.standings.values()):
        total_count = len(result.pipelines) * len(result.standings)
        yield f"Of {total_count} evaluations, {skipped_count} failed in some split and were not ranked."


def _describe_fitting(result: CompareResult) -> Iterator[str]:
    settings = result.settings
    fits = [fit for fit in result.fit_specifications.values() if fit.pipeline.estimator is None]
    if settings.trial_count > 1 and fits:
        defaults = {
            fit.pipeline.model: LEARNER_REGISTRY[fit.pipeline.model].load_class().defaults for fit in fits
        }
        default_count = sum(
            all(fit.params.get(name, value) == value for name, value in defaults[fit.pipeline.model].items())
            for fit in fits
        )
        rule = (
            "the best trial was used"
            if settings.selects_best_trial
            else "replaced the defaults only if better by two standard errors"
        )
        yield (
            f"Hyperparameters were searched in {settings.trial_count} trials (Akiba et al. 2019, Proc KDD "
            f"2623) on 30% of the training subjects, and {rule}; "
            f"{default_count:,} of {len(fits):,} fits kept the defaults."
        )
    elif fits:
        yield "Hyperparameters were bvkit's defaults, without tuning."
    threshold = "was the training prevalence"
    if settings.fixed_threshold is not None:
        threshold = f"was {settings.fixed_threshold:g}"
    elif settings.target_sensitivity:
        threshold = f"targeted a sensitivity of {settings.target_sensitivity:g} on out-of-fold scores"
    elif settings.target_specificity:
        threshold = f"targeted a specificity of {settings.target_specificity:g} on out-of-fold scores"
    yield f"The decision threshold {threshold}."
    if any(pipeline.estimator is not None for pipeline in result.pipelines):
        yield "User-supplied estimators were not tuned, and their thresholds came from out-of-fold scores."
    yield (
        "Feature selection included the test samples."
        if result.selected_before_split
        else "Preprocessing, feature selection, fitting and thresholds used training samples only."
    )


def _describe_choice(result: CompareResult) -> Iterator[str]:
    settings = result.settings
    if len(result.pipelines) == 1:
        return
    if settings.winner == "stable":
        order = dict.fromkeys(pipeline.model for pipeline in sort_by_preference(result.pipelines))
        yield (
            f"The winner was the first pipeline in a fixed order ({', '.join(order)}; all features before a "
            "selector) that was not behind any other."
        )
    elif not settings.penalizes_variance:
        yield "The winner had the highest mean balanced accuracy."
    else:
        yield (
            "The winner had the highest balanced accuracy minus one corrected standard error (Nadeau and "
            "Bengio 2003, Mach Learn 52:239)."
        )
    yield (
        "The reported performance is nested (Varma and Simon 2006, BMC Bioinformatics 7:91): each split "
        f"tested the pipeline chosen by the same rule in {settings.inner_fold_count}-fold cross-validation "
        "of its training samples."
    )


def _describe_inference(result: CompareResult) -> Iterator[str]:
    settings, tables = result.settings, result.tables
    unit = "held-out predictions" if settings.resolved_scheme == "kfold" else "splits"
    yield (
        f"Metrics are means over {unit}, with scores ranked within a split. Confidence intervals (95%) come "
        f"from {DRAW_COUNT:,} draws of a Bayesian bootstrap of subjects (Rubin 1981, Ann Stat 9:130), and "
        "span the draws with and without a Jeffreys prior."
    )
    if any(len(splits) > 1 for splits in result.splits.values()):
        yield (
            "Because training sets overlap (Bates et al. 2024, J Am Stat Assoc 119:1434), the variance of a "
            "metric was multiplied by 1 + (2 x balanced error rate)², at most 2, and that of a difference by "
            "the mean of the two methods' factors."
        )
    yield (
        "Two methods were compared by the paired interval of their difference in balanced accuracy: they "
        f"were equivalent if it lay within {settings.equivalence_margin:g} of zero, and otherwise one was "
        "behind if it excluded zero."
    )
    if LACTOBACILLUS_RULE in set(tables["estimates"]["method"]):
        yield "The baseline rule called a sample positive if Lactobacillus was under 50% of its abundance."
    if populations := [name for name in result.best_pipelines if name != TOTAL]:
        yield (
            f"The procedure was repeated within each population with at least {MIN_SUBJECTS_PER_CLASS} "
            f"subjects per class ({format_list(populations)}), and compared with the pooled model on the "
            "same subjects. P-values were derived from the intervals (Altman and Bland 2011, BMJ 343:d2304) "
            "and adjusted over populations (Holm 1979, Scand J Stat 6:65)."
        )
    if tables["population_gaps"]["gap"].notna().any():
        yield GAP_METHODS
