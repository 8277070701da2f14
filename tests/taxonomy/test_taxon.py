import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bvkit.cohort.feature_taxa import format_lineage
from bvkit.core.errors import InputError
from bvkit.taxonomy.catalogue import get_catalogue
from bvkit.taxonomy.taxon import is_taxon_name, parse_taxon
from tests.taxonomy.spellings import DATABASES, format_database_lineage

LACTOBACILLACEAE = "Bacteria;Firmicutes;Bacilli;Lactobacillales;Lactobacillaceae"


@pytest.mark.parametrize(
    "text",
    [
        "Lactobacillus iners",
        "lactobacillus_iners",
        "LACTOBACILLUS INERS",
        "L. iners",
        "L.iners",
        "L_iners",
        "Liners",
        "LactobacillusIners",
        "OTU_002_Species_Lactobacillus_iners",
        "ASV7_s__Lactobacillus_iners",
        "Lactobacillus iners [ref_mOTU_v3_06349]",
        "Lactobacillus.iners..meta_mOTU_v25_12345.",
        "Lactobacillus.iners",
        "Lactobacillus iners AB-1",
        "Lactobacillus_iners_0",
        "s__Lactobacillus_iners",
        "ASV12_Lactobacillus_iners",
        "Lactobacillus iners (ASV12)",
        "g__Lactobacillus; s__iners",
        f"{LACTOBACILLACEAE};Lactobacillus;iners",
        f"{LACTOBACILLACEAE};Lactobacillus;iners".replace(";", "."),
        f"{LACTOBACILLACEAE};Lactobacillus;iners".replace(";", "_"),
        f"{LACTOBACILLACEAE};Lactobacillus;iners".replace(";", ","),
        '"Bacteria(100);Firmicutes(100);Bacilli(99);Lactobacillus(98);Lactobacillus_iners(81);"',
        "k__Bacteria|p__Firmicutes|g__Lactobacillus|s__Lactobacillus_iners|t__SGB7049",
        "k__Bacteria.p__Firmicutes.f__Lactobacillaceae.g__Lactobacillus.s__iners",
        "d:Bacteria,p:Firmicutes,g:Lactobacillus,s:Lactobacillus_iners",
        "d__Bacteria|k__Bacillati|p__Bacillota|g__Lactobacillus|s__Lactobacillus iners",
        "cellular organisms;Bacteria;Terrabacteria group;Bacillota;Lactobacillus;Lactobacillus iners",
        *(format_database_lineage("Lactobacillus iners", database) for database in DATABASES),
    ],
)
def test_all_name_formats_parse_to_same_ranks(text):
    assert parse_taxon(text).ranks == (
        *("Bacteria", "Bacillota", "Bacilli", "Lactobacillales", "Lactobacillaceae"),
        *("Lactobacillus", "Lactobacillus iners"),
    )


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Atopobium vaginae", "Fannyhessea vaginae"),
        ("g__Atopobium;s__vaginae", "Fannyhessea vaginae"),
        ("BVAB1", "Lachnocurva vaginae"),
        ("Ca_Lachnocurva_vaginae", "Lachnocurva vaginae"),
        ("f__Lachnospiraceae;g__UBA629;s__UBA629 sp005465875", "Lachnocurva vaginae"),
        ("f__Lachnospiraceae;g__Shuttleworthia;s__Clostridiales_genomosp._BVAB1", "Lachnocurva vaginae"),
        ("g__Saccharofermentans;s__BVAB2", "Amygdalobacter indicium"),
        ("Clostridiales_BVAB2", "Amygdalobacter indicium"),
        ("BVAB2/BVAB3", "Oscillospiraceae"),
        ("f__Peptostreptococcaceae;g__un_f_Peptostreptococcaceae", "Peptostreptococcaceae"),
        ("Lactobacillus gasseri/Lactobacillus johnsonii", "Lactobacillus gasseri/johnsonii"),
        ("Megasphaera_genomosp._type_1", "Megasphaera lornae"),
        ("g__Bifidobacterium_388775;s__Bifidobacterium_388775 vaginale_C", "Gardnerella vaginalis"),
        ("g__Bifidobacterium;s__vaginale", "Gardnerella vaginalis"),
        ("g__Prevotella_6;s__Prevotella_6 corporis", "Prevotella corporis"),
        ("g__Prevotella;s__Prevotella timonensis", "Hoylesella timonensis"),
        ("Finegoldia_magna_H", "Finegoldia magna"),
        ("f__[Tissierellaceae];g__;s__", "Peptoniphilaceae"),
        ("f__Lactobacillaceae;g__Lactobacillaceae_unclassified", "Lactobacillaceae"),
        ("f__Lachnospiraceae;g__Lachnospiraceae_NK4A136_group", "Lachnospiraceae NK4A136 group"),
        ("g__Lactobacillus;s__Chlamydia_trachomatis", "Lactobacillus"),
        ("g__Lactobacillus;s__uncultured_bacterium", "Lactobacillus"),
        ("g__Lactobacillus;s__vaginal_metagenome", "Lactobacillus"),
        ("uncultured Lactobacillus sp.", "Lactobacillus"),
        ("Lactobacillus spp.", "Lactobacillus"),
        ("Dialister/Megasphaera", "Veillonellaceae"),
        ("Escherichia-Shigella", "Escherichia"),
        ("f__Lachnospiraceae;g__[Ruminococcus];s__gnavus", "[Ruminococcus] gnavus"),
        ("Gvaginalis", "Gardnerella vaginalis"),
        ("Avaginae", "Fannyhessea vaginae"),
        ("Lreuteri", "Limosilactobacillus reuteri"),
        ("Otu12_Family_Lachnospiraceae", "Lachnospiraceae"),
        ("Genus: Sneathia", "Sneathia"),
        ("Family XI", "Peptoniphilaceae"),
        ("Bifidobacterium piotii/vaginale", "Gardnerella piotii/vaginalis"),
        ("g__Bifidobacterium;s__leopoldii/swidsinskii", "Gardnerella leopoldii/swidsinskii"),
        ("Leptotrichia amnionii/sanguinegens", "Sneathia vaginalis/sanguinegens"),
        ("Bifidobacterium breve/longum", "Bifidobacterium breve/longum"),
        ("Lactobacillus prophage/taiwanensis", "Lactobacillus taiwanensis"),
        ("Lactobacillus.gasseri.johnsonii.prophage", "Lactobacillus gasseri/johnsonii"),
        ("Bifidobacterium breve", "Bifidobacterium breve"),
        ("Atopobium minutum", "Atopobium minutum"),
        ("Mobiluncus mulieris", "Mobiluncus mulieris"),
    ],
)
def test_name_resolves_to_current_nomenclature(text, name):
    assert parse_taxon(text).name == name


@pytest.mark.parametrize(
    ("broad_name", "member", "expected"),
    [
        ("Lactobacillus jensenii", "Lactobacillus mulieris", True),
        ("Lactobacillus mulieris", "Lactobacillus jensenii", False),
        ("Lactobacillus jensenii", "Lactobacillus fornicalis/jensenii", True),
        ("Lactobacillus crispatus", "Lactobacillus_acidophilus/casei/crispatus/gallinarum", True),
        ("Lactobacillus crispatus", "Lactobacillus_casei/crispatus", True),
        ("Lactobacillus crispatus", "g__Lactobacillus;s__acidophilus/crispatus", True),
        ("Lactobacillus gasseri", "Lactobacillus gasseri/johnsonii", True),
        ("Gardnerella vaginalis", "Bifidobacterium piotii", True),
        ("Gardnerella vaginalis", "Gardnerella_SGB17301", True),
        ("Prevotella", "Hoylesella buccalis", True),
        ("Prevotella", "Alloprevotella", False),
        ("Fannyhessea", "Parafannyhessea", False),
        ("Gardnerella", "Bifidobacterium breve", False),
        ("Lactobacillus", "Lactobacillus_phage", False),
        ("Lactobacillus", "Lactobacillus prophage Lj928", False),
        ("Staphylococcus", "Staphylococcus phage 80/81", False),
        ("Lachnocurva", "BVAB1/2", False),
    ],
)
def test_contains_follows_splits_and_ignores_similar_names(broad_name, member, expected):
    assert parse_taxon(broad_name).contains(parse_taxon(member)) is expected


@pytest.mark.parametrize(
    ("text", "name", "suspected"),
    [
        ("g__Shuttleworthia;s__", "Shuttleworthia", "Lachnocurva vaginae"),
        ("Shuttleworthia satelles", "Shuttleworthia satelles", ""),
        ("Lachnospiraceae_8", "Lachnospiraceae", "Lachnocurva vaginae"),
        ("Lachnospiraceae_7", "Lachnospiraceae", ""),
        ("Clostridium sensu stricto 1", "Clostridium", ""),
        ("o__Actinomycetales;f__Bifidobacteriaceae;g__Bifidobacterium", "Bifidobacterium", "Gardnerella"),
        ("o__Bifidobacteriales;f__Bifidobacteriaceae;g__Bifidobacterium", "Bifidobacterium", ""),
    ],
)
def test_suspected_identity_does_not_change_name(text, name, suspected):
    taxon = parse_taxon(text)
    assert (taxon.name, taxon.suspected) == (name, suspected)


@pytest.mark.parametrize(
    "text", ["pH", "Age", "Nugent score", "S001", "ASV12", "vaginalis", "s", "", "L", "L 1"]
)
def test_metadata_headers_and_ids_are_not_taxon_names(text):
    assert not is_taxon_name(text)


def test_numbered_ids_do_not_share_a_genus():
    assert parse_taxon("Feature_1").path == ()


def test_name_takes_precedence_unless_lineage_refines_it():
    assert parse_taxon("Peptostreptococcus", "g__Prevotella;s__buccalis").name == "Peptostreptococcus"
    assert parse_taxon("Lactobacillus.1", "g__Lactobacillus;s__iners").name == "Lactobacillus iners"
    assert parse_taxon("KA00274", "f__Lachnospiraceae").name == "Amygdalobacter"
    assert parse_taxon("4447432", "g__Sneathia").name == "Sneathia"


def test_unrecognised_genus_keeps_its_lineage():
    taxon = parse_taxon(f"{LACTOBACILLACEAE};Newbacillus;novus")
    assert taxon.ranks[1::4] == ("Bacillota", "Newbacillus")
    assert taxon.species == "Newbacillus novus"


def test_catalogue_names_round_trip():
    catalogue = get_catalogue()
    for name in {
        *catalogue.renames.values(),
        *catalogue.splits.values(),
        *(lineage[-1] for lineage in catalogue.lineages.values()),
    }:
        taxon = parse_taxon(name)
        assert (taxon.name, taxon.recognised) == (name, True)
        assert parse_taxon(format_lineage(taxon.ranks)).ranks == taxon.ranks


def test_extension_file_overrides_and_extends_catalogue(tmp_path, monkeypatch):
    path = tmp_path / "mine.toml"
    path.write_text(
        '[renames]\n"Newella nova" = ["Clone 7"]\n"BVAB1 organism" = ["Lachnocurva vaginae"]\n'
        '[Bacteria.Bacillota.Bacilli.Lactobacillales]\nAerococcaceae = "Newella"\n'
    )
    monkeypatch.setenv("BVKIT_TAXA", str(path))
    assert parse_taxon("clone_7").ranks[-3:] == ("Aerococcaceae", "Newella", "Newella nova")
    assert parse_taxon("UBA629 sp005465875").name == "BVAB1 organism"
    assert parse_taxon("Atopobium vaginae").genus == "Fannyhessea"


@pytest.mark.parametrize(
    "text", ["[renames\n", '[renames]\nA = "B"\n', "[rename]\n", '[Bacteria]\nX = "Y"\n', None]
)
def test_invalid_extension_file_raises(tmp_path, monkeypatch, text):
    path = tmp_path / "mine.toml"
    if text:
        path.write_text(text)
    monkeypatch.setenv("BVKIT_TAXA", str(path))
    with pytest.raises(InputError, match=r"mine\.toml"):
        parse_taxon("Gardnerella")


WORDS = "g__ s__ D_9__ k__ Lactobacillus Lachnospiraceae Clostridium Bacteria L sp iners Foo 7 BVAB1 Ca_"
PIECES = st.sampled_from([*";|/._ []()-,'\u00e9", "unclassified", "phage", *WORDS.split()])


@settings(max_examples=400)
@given(st.lists(PIECES, max_size=12).map("".join) | st.text())
@example(" ;Ruminococcus Viruses/ [D_9__s__")
@example("Lactobacillus " * 500)
def test_arbitrary_text_parses_without_error(text):
    taxon = parse_taxon(text, text[::-1])
    assert len(taxon.ranks) == len(parse_taxon(text).ranks) == 7
    assert bool(taxon.path) == bool(taxon.name)
