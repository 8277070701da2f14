"""Fuzz the parsers of tables, lineages, labels and settings: any input gives a result or an InputError.

    python3 scripts/env.py python scripts/fuzz.py tables -max_total_time=120

The other targets are binary, metadata, lineages, labels and settings. Further arguments go to libFuzzer.
The binary seeds are built with the test group's libraries.
"""

import sys
import tempfile
import warnings
import zipfile
from compression import bz2, gzip, lzma, zstd
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["bvkit"]):
    from bvkit.analyses.inspect.compute import compute_inspection
    from bvkit.api.reading import build_input_options
    from bvkit.cli.config import read_config
    from bvkit.cohort.label_parser import parse_labels
    from bvkit.core.errors import InputError
    from bvkit.core.settings.input import InputOptions
    from bvkit.io.files import read_bytes
    from bvkit.io.load import load_cohort
    from bvkit.taxonomy.taxon import parse_taxon

COUNTS = b"id,nugent,ph,Lactobacillus iners,Zz,Prevotella\na,1,4.5,900,0,3\nb,8,5,10,7,1200\nc,NA,4,5,1,0\n"
SEEDS = {
    "tables": [
        COUNTS,
        b'Title\n\ntaxon;a;b;Total\n"Gardnerella";1,5;ND;1,5\nSneathia;1.234,5;7;9\nnugent;1;9;\n',
        b"# Constructed from biom file\n#OTU ID\t1\t2\ttaxonomy\nOTU_1\t1.0\t0.0\tk__B; g__L\nx\t3\t4\tNA\n",
        b"#clade_name\tNCBI_tax_id\trelative_abundance\nk__B\t2\t100\nk__B|s__a\t2|1\t100\nk__B|s__a|t__1\t2\t100\n",
        b"taxon,a,b\nk__B,90,90\nk__B;p__F,90,90\nk__B;p__F;g__L,50,0\nk__B;p__F;g__M,40,90\n",
        b"label\tGroup\tnumOtus\tOtu1\tOtu2\n0.03\ta\t2\t3\t4\n0.05\ta\t1\t7\n",
        b"taxlevel,taxon,total,a,b\n0,Root,30,12,18\n1,Zz,11,10,1\n1,Sneathia,19,2,17\n",
        b" 90.00\t900\t50\tD\t2\tBacteria\n 60.00\t600\t100\tG\t15\t  Sneathia\n 5\t500\t5\tS\t1\t    S a\n",
        b"name\ttaxonomy_id\ttaxonomy_lvl\ta_num\ta_frac\nSneathia\t1\tG\t5\t1.0\n",
        b"sample,taxon,count,Genus,nugent\na,x,1,Sneathia,1\na,y,2,NA,1\nb,x,3,Sneathia,8\n",
        b"w,day,bug,n,detected\nA,0,Sneathia,375,FALSE\nA,0,Prevotella,9,TRUE\nA,1,Sneathia,7,TRUE\n"
        b"A,1,Prevotella,3,TRUE\nB,0,Sneathia,5,TRUE\nB,0,Total Bacteria,90,TRUE\nTotal,,,489,\n",
        b"id,Sneathia Ct,Prevotella Ct\na,21.5,40\nb,Undetermined,30.125\n",
        b"#NAME,score,S1,S2,S3,Summe\n#CLASS,,a,b,a,\nSneathia,0.9,5,0,1,6\n,0.8,1,9,0,10\nPrevotella,0.7,0,2,7,9\n",
        b"id,Gardnerella,Sneathia,Prevotella,Dialister\na,9000,50.5,40,9.5\nb,700,20,70.5,9.5\n",
        b'{"matrix_type":"sparse","data":[[0,0,1]],"rows":[{"id":"a","metadata":{"taxonomy":["k__B"]}}],'
        b'"columns":[{"id":"s","metadata":null}]}',
    ],
    "metadata": [
        b"id,nugent,ph,woman,site\n#q2:types,numeric,,,\na,1,4.5,w,x\nB,8,5,w,y\nc,7-10,,v,x\n",
        b"Feature ID\tTaxon\nPrevotella\tk__B; g__P\nZz\tUnassigned\n",
    ],
    "lineages": [b"k__Bacteria; f__[Tissierellaceae]; g__Finegoldia(100); s__magna\nL.iners"],
    "labels": [b"nugent\n1\n8\nNA", b"bv_label\n7\n4-6\nAmsel BV", b"amsel\n0\n4", b"x\nlow\n10-Jul\nBV+"],
    "settings": [
        b'label = "nugent"\nwhere = ["ph>4", "id!=a"]\nmin-depth = 5\ncovariate = ["ph"]\ntaxon = "Z*"'
    ],
}
ROOT = Path(__file__).parents[1]
_TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()
DIRECTORY = Path(_TEMPORARY_DIRECTORY.name)


def write_input(data, name="input"):
    (DIRECTORY / name).write_bytes(data)
    return DIRECTORY / name


def build_profile_seeds():
    sys.path.insert(0, str(ROOT))
    from tests.io.pipelines import WRITERS

    return [write({"Lactobacillus iners": 600, "Gardnerella vaginalis": 300}).encode() for write in WRITERS]


def build_binary_seeds():
    """Return a compressed text, a workbook, BIOM (HDF5) with its QIIME 2 artifact, and R workspaces."""
    import biom
    import h5py
    import openpyxl

    workbook = openpyxl.Workbook()
    for line in COUNTS.decode().splitlines():
        workbook.active.append([int(cell) if cell.isdigit() else cell for cell in line.split(",")])
    workbook.save(DIRECTORY / "deflated.xlsx")
    with h5py.File(DIRECTORY / "table.biom", "w") as file:
        biom.Table(np.array([[1, 0], [3, 4]]), ["Sneathia", "Prevotella"], ["a", "b"]).to_hdf5(file, "seed")
    # Uncompressed members let mutations reach the parsers.
    with (
        zipfile.ZipFile(DIRECTORY / "deflated.xlsx") as source,
        zipfile.ZipFile(DIRECTORY / "table.xlsx", "w") as copy,
    ):
        for name in source.namelist():
            copy.writestr(name, source.read(name))
    with zipfile.ZipFile(DIRECTORY / "table.qza", "w") as artifact:
        artifact.writestr("id/metadata.yaml", "uuid: id\ntype: FeatureTable[Frequency]\n")
        artifact.write(DIRECTORY / "table.biom", "id/data/feature-table.biom")
    paths = [*DIRECTORY.glob("table.*"), *(ROOT / "tests/io/data").glob("*.RData")]
    return [*map(read_bytes, paths), *(module.compress(COUNTS) for module in (bz2, gzip, lzma, zstd))]


def check_invariants(source, options):
    with suppress(InputError):
        cohort = load_cohort(source, options)
        table = cohort.table
        assert table.values.shape == (len(cohort.metadata), len(set(table.features)))
        assert (table.values.data >= 0).all() and (table.values.data < float("inf")).all()
        assert compute_inspection(cohort).lines


def fuzz_tables(data):
    unit = "ct" if b"Ct" in data else "log10-copies" if b"log" in data else None
    check_invariants(
        write_input(data), InputOptions(label="nugent" if b"nugent" in data else None, unit=unit)
    )


def fuzz_metadata(data):
    counts, annotations = write_input(COUNTS, "counts"), write_input(data)
    if b"Tax" in data:
        check_invariants(counts, InputOptions(taxonomy=annotations))
    else:
        check_invariants(
            counts, InputOptions(metadata=annotations, label="nugent", covariate=("ph",), population="site")
        )


def fuzz_lineages(data):
    name, _, lineage = data.decode(errors="replace").partition("\n")
    parse_taxon(name, lineage)


def fuzz_labels(data):
    header, *cells = data.decode(errors="replace").split("\n")
    for options in (InputOptions(drop_intermediate=len(data) % 2 == 0), InputOptions(positive="1")):
        with suppress(InputError):
            assert set(parse_labels(cells, header, cells, "labels", options).y) <= {-1, 0, 1}


def fuzz_settings(data):
    with suppress(InputError):
        config = read_config(write_input(data))
        options = {
            name.replace("-", "_"): value
            for name, value in config.items()
            if name not in ("metadata", "taxonomy")
        }
        check_invariants(write_input(COUNTS, "counts"), build_input_options(options))


TARGETS = {
    "tables": fuzz_tables,
    "binary": fuzz_tables,
    "metadata": fuzz_metadata,
    "lineages": fuzz_lineages,
    "labels": fuzz_labels,
    "settings": fuzz_settings,
}


def main():
    target = sys.argv[1]
    (corpus := DIRECTORY / "corpus").mkdir()
    seeds = build_binary_seeds() if target == "binary" else SEEDS[target]
    seeds += build_profile_seeds() if target == "tables" else []
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    warnings.simplefilter("error")
    limits = ["-timeout=10", "-rss_limit_mb=2048", f"-max_len={max(2048, *map(len, seeds))}"]
    atheris.Setup([sys.argv[0], str(corpus), *limits, *sys.argv[2:]], TARGETS[target])
    atheris.Fuzz()


if __name__ == "__main__":
    main()
