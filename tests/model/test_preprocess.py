import numpy as np

from bvkit.model.preprocess import PSEUDO_ABUNDANCE, Preprocess

IS_TAXON = np.array([True, True, True, False])
X_TRAIN = np.array([[0.5, 0.5, 0, 4.0], [0.2, 0.8, 0, np.nan], [0.1, 0.8, 0.1, 5.0], [1, 0, 0, 7.0]])


def test_prevalence_filter_and_imputation_use_training_rows():
    fitted = Preprocess.fit(X_TRAIN, IS_TAXON, "shares", 0.5)
    assert fitted.apply(np.array([[0.1, 0, 0.9, np.nan]])).tolist() == [[0.1, 0, 5.0]]


def test_clr_centres_taxa_and_preserves_covariates():
    log_abundances = np.log(X_TRAIN[:, :3] + PSEUDO_ABUNDANCE)
    result = Preprocess.fit(X_TRAIN, IS_TAXON, "clr", 0).apply(X_TRAIN)
    np.testing.assert_allclose(
        result[:, :3], log_abundances - log_abundances.mean(axis=1, keepdims=True), atol=1e-12
    )
    assert result[:, 3].tolist() == [4, 5, 5, 7]
