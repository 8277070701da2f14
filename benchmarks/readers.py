"""Each reader against its format's standard library, followed by reshaping in pandas.

The peer is given the layout and validates nothing. Both produce a samples x taxa table. By default bvkit also
groups duplicates and the samples of one subject, which no peer does, so that is timed separately.
"""

import tempfile
import warnings
import zipfile
from io import BytesIO
from pathlib import Path

import biom
import h5py
import numpy as np
import pandas as pd
import rdata
from scipy import sparse

from benchmarks.timing import measure_cpu_time, print_measurements
from bvkit.api.reading import read

_GENERA = ("Lactobacillus", "Gardnerella", "Prevotella", "Sneathia", "Dialister")


def simulate_counts(sample_count, feature_count, density):
    """Return a sparse ASV count matrix with no empty sample, its sample IDs and its feature names."""
    rng = np.random.default_rng(0)
    values = sparse.random_array((sample_count, feature_count), density=density, rng=rng, format="csr")
    values.data = np.ceil(rng.lognormal(3, 2, values.nnz))
    values = values + 500 * sparse.csr_array(
        (np.ones(sample_count), (np.arange(sample_count), np.zeros(sample_count))), values.shape
    )
    return (
        values,
        [f"S{row}" for row in range(sample_count)],
        [f"ASV{column}" for column in range(feature_count)],
    )


def simulate_frame(sample_count, feature_count, density=0.1):
    values, sample_ids, feature_names = simulate_counts(sample_count, feature_count, density)
    return pd.DataFrame(values.toarray().astype(int), pd.Index(sample_ids, name="sample_id"), feature_names)


def iter_text_cases(directory, size_divisor):
    for sample_count, feature_count in (
        (400, 250),
        (4000 // size_divisor, 2500),
        (400 // size_divisor, 20000),
    ):
        frame, size = simulate_frame(sample_count, feature_count), f"{sample_count:,} x {feature_count:,}"
        frame.T.to_csv(path := directory / "rows.tsv", sep="\t")
        yield (
            f"TSV counts, taxa in rows, {size}",
            "pandas",
            path,
            lambda p: pd.read_csv(p, sep="\t", index_col=0).T,
        )
    frame = simulate_frame(20000 // size_divisor, 250)
    abundances = (
        frame.div(frame.sum(axis=1), axis=0).round(8).assign(nugent=np.arange(len(frame)) % 11, site="vagina")
    )
    abundances.to_csv(path := directory / "columns.csv")
    case = f"CSV relative abundances with metadata, {len(frame):,} x 250"
    yield case, "pandas", path, lambda p: pd.read_csv(p, index_col=0).drop(columns=["nugent", "site"])
    abundances.to_csv(path, sep=";", decimal=",")
    case = f"CSV with decimal commas, {len(frame):,} x 250"
    yield case, "pandas", path, lambda p: pd.read_csv(p, sep=";", decimal=",", index_col=0).iloc[:, :-2]
    for counts in (frame, simulate_frame(10000 // size_divisor, 100, density=0.33)):
        counts.div(counts.sum(axis=1), axis=0).to_csv(path)
        size = f"{len(counts):,} x {counts.shape[1]}, {(counts == 0).mean(axis=None):.0%} zeros"
        yield (
            f"CSV relative abundances with 17 digits, {size}",
            "pandas",
            path,
            lambda p: pd.read_csv(p, index_col=0),
        )
    frame = simulate_frame(400 // size_divisor, 5000)
    shared = frame.rename_axis("Group").reset_index()
    shared.insert(0, "label", 0.03)
    shared.insert(2, "numOtus", 5000)
    shared.to_csv(path := directory / "table.shared", sep="\t", index=False)
    yield (
        f"mothur, {len(frame):,} x 5,000",
        "pandas",
        path,
        lambda p: pd.read_csv(p, sep="\t", index_col=1).iloc[:, 2:],
    )


def iter_long_cases(directory, size_divisor):
    frame = simulate_frame(800 // size_divisor, 250)
    rows = frame.melt(var_name="taxon", value_name="count", ignore_index=False)
    rows.to_csv(path := directory / "long.csv")
    yield (
        f"Long CSV counts, {len(rows):,} rows",
        "pandas",
        path,
        lambda p: pd.read_csv(p).pivot(index="sample_id", columns="taxon", values="count"),
    )


def iter_biom_cases(directory, size_divisor):
    values, sample_ids, feature_names = simulate_counts(1000 // size_divisor, 10000, 0.02)
    lineages = [
        {"taxonomy": ["k__Bacteria", f"g__{_GENERA[index % 5]}"]} for index in range(len(feature_names))
    ]
    table, size = (
        biom.Table(sparse.csr_matrix(values.T), feature_names, sample_ids, lineages),
        f"{len(sample_ids):,} x 10,000",
    )
    (path := directory / "json.biom").write_text(table.to_json("bvkit"))
    yield (
        f"BIOM JSON, {size}",
        "biom-format",
        path,
        lambda p: biom.load_table(str(p)).to_dataframe(dense=True).T,
    )
    with h5py.File(path := directory / "hdf5.biom", "w") as file:
        table.to_hdf5(file, "bvkit")
    yield (
        f"BIOM HDF5, {size}",
        "biom-format",
        path,
        lambda p: biom.load_table(str(p)).to_dataframe(dense=True).T,
    )
    with zipfile.ZipFile(artifact := directory / "table.qza", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("id/metadata.yaml", "type: FeatureTable[Frequency]\n")
        archive.write(path, "id/data/feature-table.biom")
    yield f"QIIME 2 artifact, {size}", "biom-format", artifact, _read_artifact


def _read_artifact(path):
    with (
        zipfile.ZipFile(path) as archive,
        h5py.File(BytesIO(archive.read("id/data/feature-table.biom"))) as file,
    ):
        return biom.Table.from_hdf5(file).to_dataframe(dense=True).T


def iter_other_cases(directory, size_divisor):
    frame = simulate_frame(400 // size_divisor, 250)
    frame.to_excel(path := directory / "table.xlsx")
    yield (
        f"Excel, {len(frame):,} x 250",
        "pandas",
        path,
        lambda p: pd.read_excel(p, engine="calamine", index_col=0),
    )
    frame = simulate_frame(1000 // size_divisor, 1000).astype(float)
    rdata.write_rds(path := directory / "table.rds", frame.set_axis(frame.index.astype(object)))
    yield f"R data frame, {len(frame):,} x 1,000", "rdata", path, rdata.read_rds
    (profiles := directory / "profiles").mkdir()
    for sample, row in simulate_frame(200 // size_divisor, 1500).iterrows():
        species = (100 * row[row > 0] / row.sum()).rename(
            lambda name: f"k__Bacteria|p__Fusobacteria|g__Sneathia|s__Sneathia_{name}"
        )
        lines = ["#mpa_v30", "#clade_name\tNCBI_tax_id\trelative_abundance", "k__Bacteria\t2\t100.0"]
        lines += ["k__Bacteria|p__Fusobacteria\t2|1\t100.0"]
        lines += [f"{name}\t2|1|1\t{abundance:.5f}" for name, abundance in species.items()]
        (profiles / f"{sample}.txt").write_text("\n".join(lines))
    yield f"Directory of {200 // size_divisor} MetaPhlAn profiles", "pandas", profiles, _read_profiles


def _read_profiles(directory):
    abundances = {
        path.stem: pd.read_csv(path, sep="\t", skiprows=1, index_col=0).iloc[:, 1]
        for path in directory.iterdir()
    }
    return pd.concat(abundances, axis=1).filter(like="s__", axis=0).fillna(0).T


def iter_kraken_cases(directory, size_divisor):
    """Write reports of about 1,500 lines: 900 species, in genera of 3 and families of 9."""
    (reports := directory / "reports").mkdir()
    counts = simulate_frame(150 // size_divisor, 1500, density=0.6)
    for sample, row in zip(counts.index, counts.to_numpy(), strict=True):
        clades = [(row.sum(), 0, "R", 0, "root"), (row.sum(), 0, "D", 1, "Bacteria")]
        for index, count in enumerate(row):
            if index % 9 == 0:
                clades.append((row[index : index + 9].sum(), 0, "F", 2, f"Family{index}"))
            if index % 3 == 0:
                clades.append((row[index : index + 3].sum(), 0, "G", 3, f"Genus{index}"))
            clades.append((count, count, "S", 4, f"Genus{index - index % 3} species{index}"))
        lines = (
            f"{100 * total / row.sum():6.2f}\t{total}\t{own}\t{code}\t{taxid}\t{'  ' * depth}{name}\n"
            for taxid, (total, own, code, depth, name) in enumerate(clades, 1)
            if total
        )
        (reports / f"{sample}.kreport").write_text("".join(lines))
    yield f"Directory of {len(counts)} Kraken reports of 1,500 lines", "pandas", reports, _read_reports


def _read_reports(directory):
    counts = {}
    for path in directory.iterdir():
        report = pd.read_csv(path, sep="\t", header=None, skipinitialspace=True, index_col=5)
        counts[path.stem] = report.loc[report[3] == "S", 1]
    return pd.concat(counts, axis=1).fillna(0).T


CASE_ITERATORS = (iter_text_cases, iter_long_cases, iter_biom_cases, iter_other_cases, iter_kraken_cases)


def run_benchmark(quick: bool) -> pd.DataFrame:
    rows = []
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        for iter_cases in CASE_ITERATORS:
            for case, peer, path, read_with_peer in iter_cases(Path(directory), 10 if quick else 1):
                peer_seconds, peer_table = measure_cpu_time(lambda: read_with_peer(path), 3)  # noqa: B023
                seconds, bvkit_table = measure_cpu_time(lambda: read(path, independent=True).table, 3)  # noqa: B023
                grouping_seconds = measure_cpu_time(lambda: read(path))[0]  # noqa: B023
                assert bvkit_table.values.shape == peer_table.shape and np.isclose(
                    bvkit_table.totals.sum(), peer_table.to_numpy().sum()
                )
                rows.append((case, peer, peer_seconds, seconds, grouping_seconds))
    return pd.DataFrame(rows, columns=["case", "peer", "peer_seconds", "bvkit_seconds", "grouping_seconds"])


if __name__ == "__main__":
    print_measurements(run_benchmark)
