import numpy as np
import pandas as pd
import pytest

from bvkit.api.reading import from_frames
from bvkit.core.errors import InputError

RNG = np.random.default_rng(3)
SCORE = RNG.integers(0, 11, 120)
PH = (4 + SCORE / 8 + RNG.normal(0, 0.4, 120)).round(1)
TAXA = pd.DataFrame(RNG.integers(1, 5000, (120, 2)), columns=["Gardnerella", "Sneathia"])
METADATA = pd.DataFrame(
    {"nugent": SCORE, "amsel": np.where(RNG.random(120) < SCORE / 10, "yes", "no"), "pH": PH}
)
METADATA["diagnosis"] = METADATA["amsel"]


def read_covariates(label, name, values=None, **options):
    metadata = METADATA if values is None else METADATA.assign(**{name: values})
    return from_frames(TAXA, metadata, label=label, covariate=name, **options).covariates


@pytest.mark.parametrize(
    ("label", "name", "values"),
    [
        ("nugent", "nugent", None),
        ("nugent", "Nugent category", RNG.integers(0, 3, 120)),
        ("nugent", "q", 100 - 3 * SCORE),
        ("nugent", "q", np.where(SCORE > 6, "ill", np.where(SCORE < 4, "well", ""))),
        ("nugent", "q", np.where(SCORE > 6, "x", "")),
        ("nugent", "q", np.array([2, 0, 1])[np.digitize(SCORE, [4, 7])]),
        ("nugent", "q", SCORE > 3),
        ("nugent", "q", np.where(np.arange(120) == 0, 5, SCORE + 0.5)),
        ("amsel", "pH", None),
        ("diagnosis", "pH", None),
        ("amsel", "clue_cells", RNG.integers(0, 2, 120)),
        ("amsel", "VAG_DIS", RNG.integers(0, 2, 120)),
        ("amsel", "Vaginal discharge", RNG.integers(0, 2, 120)),
        ("amsel", "acidity", 10.0**-PH),
        ("amsel", "raised", PH > 4.5),
    ],
)
def test_covariate_that_leaks_label_raises(label, name, values):
    with pytest.raises(InputError, match=f"'{name}'.*cannot be a covariate"):
        read_covariates(label, name, values)


def test_covariate_without_leakage_is_accepted():
    np.testing.assert_array_equal(read_covariates("nugent", "pH")["pH"], PH)
    assert list(read_covariates("amsel", "nugent")) == ["nugent"]
    assert list(read_covariates("amsel", "phase", RNG.integers(0, 2, 120))) == ["phase"]
    assert np.isnan(read_covariates("nugent", "age", ["NA", *["30,5"] * 119])["age"][0])


def test_categorical_covariate_is_one_hot_encoded():
    covariates = read_covariates("nugent", "smoker", ["no", "Yes", "yes", ""] * 30)
    np.testing.assert_array_equal(covariates["smoker=Yes"][:4], [0, 1, 1, np.nan])
    assert list(read_covariates("nugent", "site", ["a", "b", "c"] * 40)) == ["site=a", "site=b", "site=c"]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([">45", *[30] * 119], {}, "sample '0' has '>45'"),
        ([f"v{n}" for n in range(120)], {}, "120 categories"),
        (["1,200", "950"] * 60, {}, "'1,200'"),
        (["a", "b"] * 60, {"population": "q"}, "not as predictors"),
    ],
)
def test_invalid_covariate_raises(values, options, message):
    with pytest.raises(InputError, match=message):
        read_covariates("nugent", "q", values, **options)
