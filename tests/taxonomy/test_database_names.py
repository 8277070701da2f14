"""Each spelling in a real reference database is matched to the organism that it denotes."""

import csv

import pytest

from bvkit.inference.matching import Matcher
from bvkit.model.inputs import Inputs
from bvkit.taxonomy.taxon import parse_taxon

OTHER_LACTOBACILLI = "L. crispatus, jensenii or gasseri group"
GENERA = "Lactobacillus Gardnerella Sneathia Megasphaera Prevotella Parvimonas Dialister Mobiluncus"
ORGANISMS = {
    OTHER_LACTOBACILLI: ("Lactobacillus crispatus", "Lactobacillus jensenii", "Lactobacillus gasseri"),
    "L. iners": ("Lactobacillus iners",),
    "Fannyhessea": ("Atopobium",),
    "BVAB1": ("Lachnocurva",),
    "BVAB2/BVAB3": ("Amygdalobacter", "Mageeibacillus", "BVAB2/BVAB3"),
    "BVAB-TM7 (no input column)": ("Nanoperiomorbus",),
    "Eggerthella-like": ("Berryella",),
    "Aerococcus, Gemella or Mycoplasma": ("Aerococcus", "Gemella", "Mycoplasma"),
} | {genus: (genus,) for genus in GENERA.split()}
METAPHLAN = "k__Bacteria|p__Firmicutes|c__Clostridia|o__Eubacteriales"
DIFFICULT_SPELLINGS = {
    OTHER_LACTOBACILLI: [
        "Lactobacillus crispatus/gasseri/helveticus/johnsonii/prophage/taiwanensis",
        "g__Lactobacillus;s__crispatus/gasseri/prophage",
        "Lactobacillus_jensenii/fornicalis/psittaci-cluster0019",
        "Lactobacillus fornicalis",
        "Lactobacillus gasseri [ref_mOTU_v3_01039]",
        "Lcrispatus",
        "Ljensenii",
    ],
    "Gardnerella": [
        "Bifidobacterium_piotii/Bifidobacterium_vaginale/Bifidobacterium_vaginale_B",
        "s__Bifidobacteriaceae_bacterium_NR047",
    ],
    "Fannyhessea": ["f__Actinomycetaceae|g__GGB753|s__GGB753_SGB989", "GGB753_SGB989"],
    "BVAB1": ["EU728721_g", "Lachnospiraceae_BVAB1/[G-9]_sp._oral_taxon_924-cluster0719"],
    "BVAB2/BVAB3": ["KQ959578_g", f"{METAPHLAN}|f__Oscillospiraceae|g__GGB3012|s__GGB3012_SGB4003"],
    "BVAB-TM7 (no input column)": ["TM7_OTU-H1"],
    "Eggerthella-like": [
        "g_Senegalimassilia",
        "DNF00809_sp001552935",
        "Coriobacteriales bacterium DNF00809 [meta_mOTU_v3_13777]",
    ],
    "Parvimonas": ["Tissierellia bacterium KA00581"],
    "Dialister": [
        "Veillonellaceae bacterium DNF00626",
        f"{METAPHLAN}|f__Lachnospiraceae|g__GGB79634|s__GGB79634_SGB5832",
    ],
}


@pytest.fixture(scope="module")
def match_organism():
    matcher = Matcher(Inputs.from_guilds(ORGANISMS))
    organism_by_column = dict(enumerate(ORGANISMS))
    return lambda name: organism_by_column.get(matcher.match_feature(name, parse_taxon(name)).column)


@pytest.mark.parametrize("organism", DIFFICULT_SPELLINGS)
def test_difficult_spellings_match_their_organism(match_organism, organism):
    names = DIFFICULT_SPELLINGS[organism]
    assert {name: match_organism(name) for name in names} == dict.fromkeys(names, organism)


def test_species_of_different_inputs_are_not_assigned_to_either(match_organism):
    assert match_organism("Lactobacillus crispatus/iners") not in (OTHER_LACTOBACILLI, "L. iners")


def test_all_reference_spellings_match_their_organism(match_organism, data_dir):
    with (data_dir.parent / "taxon_names.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert len(rows) >= 875
    assert [row for row in rows if match_organism(row["name"]) != row["organism"]] == []
