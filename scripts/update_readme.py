"""Derive the README's headline tables from the manual's generated tables.

python -m scripts.update_readme
"""

import pandas as pd

from scripts.pages import DOCS, format_markdown_table, read_table, replace_blocks

README = DOCS.parent / "README.md"
MODEL_NAMES = {
    "builtin": "bvkit's built-in model",
    "molbv": "molBV",
    "lactobacillus": "Lactobacillus under 50%",
}
BENCHMARK_CASES = {
    "forest": (
        "Five-taxon forest, Ravel",
        "Five-taxon forest, no zeros",
        "Five-taxon forest, 3,940 samples",
        "Five-taxon forest, 3,940 samples, no zeros",
        "Forest on all taxa, Ravel",
    ),
    "linear": ("1000 five-taxon lassos, Ravel",),
    "tuning": ("Five learners, 50 trials", "Five learners, untuned"),
}


def build_accuracy_table() -> pd.DataFrame:
    """Tabulate the mean leave-one-cohort-out metrics of each model in `MODEL_NAMES`."""
    means = read_table("builtin-model.md", "summary").set_index("model")["Mean"]
    rows = [(name, *means[model].split(" / ")) for model, name in MODEL_NAMES.items()]
    return pd.DataFrame(rows, columns=["Model", "Balanced accuracy", "AUC"])


def build_speed_table() -> pd.DataFrame:
    """Tabulate the smallest speedup over any peer for each case in `BENCHMARK_CASES`."""
    rows = []
    for topic, cases in BENCHMARK_CASES.items():
        timings = read_table("benchmarks.md", topic)
        speedups = timings["ratio"].str.removesuffix("x").str.replace(",", "").astype(float)
        fastest_peer_rows = speedups.groupby(timings["case"]).idxmin()
        rows += [timings.loc[fastest_peer_rows[case], ["case", "peer", "ratio"]].tolist() for case in cases]
    return pd.DataFrame(rows, columns=["Benchmark", "Fastest alternative measured", "bvkit speedup"])


def build_tables() -> dict[str, pd.DataFrame]:
    """Build the README's tables, keyed by block name."""
    return {"accuracy": build_accuracy_table(), "speed": build_speed_table()}


if __name__ == "__main__":
    replace_blocks(README, {name: format_markdown_table(table) for name, table in build_tables().items()})
