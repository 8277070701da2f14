import numpy as np
import pytest

from bvkit.cohort.simulate import simulate
from bvkit.core.settings.learning import LearningSettings
from bvkit.model.scorers import LinearScorer
from bvkit.training.dataset import Dataset
from bvkit.training.learners.base import Learner
from bvkit.training.learners.registry import LEARNER_REGISTRY, get_learner_display_name, register_learner
from bvkit.training.pipeline import Pipeline, fit_pipeline


class ConstantLearner(Learner):
    def fit(self, params):
        return LinearScorer(coef=np.zeros(self.samples.Z.shape[1]), intercept=0.0)


@pytest.fixture
def constant_learner():
    register_learner("constant", "constant model")(lambda: ConstantLearner)
    yield
    del LEARNER_REGISTRY["constant"]


def test_one_registration_makes_a_learner_available(constant_learner):
    settings = LearningSettings(effort="quick")
    dataset = Dataset.from_cohort(simulate(40, 10), settings)
    fitted = fit_pipeline(dataset, np.arange(40), Pipeline("constant"), settings, 0)
    assert fitted.predict_probability(dataset.X) == pytest.approx(0.5)
    assert get_learner_display_name("constant") == "constant model"


def test_display_name_of_custom_estimator_is_its_name():
    assert get_learner_display_name("extra trees") == "extra trees"
