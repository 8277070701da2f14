import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from bvkit.core.errors import InputError
from bvkit.estimators.taxon_harmoniser import TaxonHarmoniser
from tests.taxonomy.spellings import DATABASES, format_database_lineage

TRAINING = pd.DataFrame(
    {
        "Lactobacillus iners": [60],
        "Gardnerella vaginalis": [20],
        "Atopobium vaginae": [15],
        "Prevotella bivia": [5],
    }
)


def test_passes_scikit_learn_checks():
    check_estimator(TaxonHarmoniser(), on_skip=None)


@pytest.mark.parametrize("database", DATABASES)
def test_another_database_gives_the_same_columns(database):
    harmoniser = TaxonHarmoniser().set_output(transform="pandas").fit(TRAINING)
    renamed = (
        TRAINING.rename(columns=lambda name: format_database_lineage(name, database))
        .iloc[:, ::-1]
        .assign(Blautia=3)
    )
    assert harmoniser.transform(renamed).iloc[0].to_dict() == {
        "Lactobacillus": 60,
        "Gardnerella": 20,
        "Atopobium": 15,
        "Prevotella": 5,
        "Unassigned": 3,
    }


def test_species_are_grouped_sensu_lato():
    training = pd.DataFrame(
        {"L. jensenii": [1], "L. mulieris": [2], "L. vaginalis": [4], "G. vaginalis": [8]}
    )
    observed = (
        TaxonHarmoniser("species").set_output(transform="pandas").fit_transform(training).iloc[0].to_dict()
    )
    assert observed == {
        "Lactobacillus jensenii": 3,
        "Limosilactobacillus vaginalis": 4,
        "Gardnerella": 8,
        "Unassigned": 0,
    }


def test_table_without_training_taxa_raises():
    harmoniser = TaxonHarmoniser().fit(TRAINING)
    with pytest.raises(InputError, match="No column of `X`"):
        harmoniser.transform(pd.DataFrame({"ASV1": [1]}))
