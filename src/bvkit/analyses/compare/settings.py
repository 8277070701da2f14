"""Settings of `compare`."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Le, Lt

from bvkit.core.errors import InputError
from bvkit.core.settings.learning import LearningSettings

Scheme = Literal["holdout", "kfold", "study"]


@dataclass(frozen=True, kw_only=True)
class CompareSettings(LearningSettings):
    """The grid of models and selectors, and its cross-validation."""

    models: tuple[str, ...] | None = None
    """Learners to compare: logistic, forest, svm, mlp, xgboost. All five by default."""
    selectors: tuple[str, ...] | None = None
    """Selectors to compare. Quick: none, ftest. Standard adds gini; full adds ttest, pbcorr and pbsig."""
    scheme: Scheme | None = None
    """Repeated k-fold (the default), repeated hold-out or leave-one-study-out cross-validation."""
    repeats: Annotated[int, Ge(1), Le(1000)] | None = None
    """Repeats of the k-fold (by effort: 1, 3 or 5) or the hold-out (3 at quick effort, else 10)."""
    test_share: Annotated[float, Ge(0.05), Le(0.5)] | None = None
    """Fraction of subjects in each hold-out's test set; 0.25 by default. It implies the hold-out scheme."""
    test_folds: Annotated[int, Ge(2), Le(100)] = 5
    """Number of folds in the k-fold scheme."""
    prevalence: Annotated[float, Gt(0), Lt(1)] | None = None
    """Prevalence at which predictive values are reported. By default, the prevalence in the data."""
    equivalence_margin: Annotated[float, Gt(0), Le(0.5)] = 0.05
    """Largest difference in balanced accuracy at which two models count as equivalent."""
    winner: Literal["stable", "highest"] = "stable"
    """Choose the first pipeline in a fixed order that no other clearly beats, or the highest score."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.selectors is not None and not self.selectors:
            raise InputError("`selectors` is empty. To keep every feature, pass `selectors='none'`.")
        if self.scheme == "study" and self.repeats not in (None, 1):
            raise InputError("`scheme='study'` holds out each study once, so it takes no `repeats`.")

    @property
    def resolved_scheme(self) -> Scheme:
        """`scheme`, or its default, which depends on whether `test_share` is set."""
        return self.scheme or ("kfold" if self.test_share is None else "holdout")

    @property
    def test_fraction(self) -> float:
        """`test_share`, or its default."""
        return self.test_share or 0.25

    @property
    def repeat_count(self) -> int:
        """`repeats`, or the default for the scheme and `effort`."""
        defaults = {
            "holdout": self.select_by_effort(3, 10, 10),
            "kfold": self.select_by_effort(1, 3, 5),
            "study": 1,
        }
        return self.repeats or defaults[self.resolved_scheme]

    @property
    def inner_fold_count(self) -> int:
        """The number of folds in which each training set compares the pipelines."""
        return (
            self.select_by_effort(2, 2, 4)
            if self.resolved_scheme == "kfold"
            else self.select_by_effort(3, 4, 4)
        )

    @property
    def penalizes_variance(self) -> bool:
        """Whether `winner='highest'` subtracts a standard error. Only a reproduction overrides this."""
        return True

    @property
    def model_names(self) -> tuple[str, ...]:
        """`models`, or every registered learner."""
        from bvkit.training.learners.registry import LEARNER_REGISTRY

        return tuple(LEARNER_REGISTRY) if self.models is None else self.models

    @property
    def selector_names(self) -> tuple[str, ...]:
        """`selectors`, or the default for `effort`."""
        from bvkit.training.selectors import PAPER_SELECTORS

        # The other three selectors threshold the statistic that ftest ranks, so they add little.
        return self.selectors or self.select_by_effort(
            ("none", "ftest"), ("none", "ftest", "gini"), PAPER_SELECTORS
        )

    def resolve_defaults(self) -> dict[str, Any]:
        return super().resolve_defaults() | {
            "models": self.model_names,
            "selectors": self.selector_names,
            "scheme": self.resolved_scheme,
            "repeats": self.repeat_count,
            "test_share": self.test_fraction,
        }
