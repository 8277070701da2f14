"""Run the benchmarks and print their tables; --write updates docs/benchmarks.md. Use an idle machine.

python -m benchmarks [TOPIC...] [--quick] [--write]
"""

import argparse
from functools import partial

from benchmarks import commands, forest, jobs, linear, permutation, readers, tuning
from benchmarks.timing import add_speedup_ratio
from scripts.pages import format_markdown_table, replace_blocks


def format_milliseconds(seconds):
    return f"{1000 * seconds:,.0f}" if seconds >= 0.1 else f"{1000 * seconds:.3g}"


def build_peer_table(run_benchmark, quick):
    rows = add_speedup_ratio(run_benchmark(quick))
    table = rows[["case", "peer"]].assign(
        **{
            "peer, ms": rows["peer_seconds"].map(format_milliseconds),
            "bvkit, ms": rows["bvkit_seconds"].map(format_milliseconds),
            "ratio": rows["ratio"].map(lambda ratio: f"{ratio:,.{1 if ratio < 10 else 0}f}x"),
        }
    )
    if "grouping_seconds" in rows:
        table["bvkit with grouping, ms"] = rows["grouping_seconds"].map(format_milliseconds)
    if "peer_score" in rows and rows["peer_score"].notna().any():
        scores = zip(rows["peer_score"], rows["bvkit_score"], strict=True)
        table["score, peer / bvkit"] = [f"{a:.3f} / {b:.3f}".replace("nan / nan", "") for a, b in scores]
    return table


def build_command_table(quick):
    rows = commands.run_benchmark(sizes=commands.SIZES[:2] if quick else commands.SIZES)
    rows["cell"] = [
        f"{row.cli_seconds:.1f} / {row.python_seconds:.2f} / {row.megabytes:,.0f}"
        for row in rows.itertuples()
    ]
    table = rows.pivot(index="command", columns="size", values="cell")
    return table.loc[rows["command"].unique(), rows["size"].unique()].reset_index()


TABLE_BUILDERS = {
    "forest": partial(build_peer_table, forest.run_benchmark),
    "linear": partial(build_peer_table, linear.run_benchmark),
    "tuning": partial(build_peer_table, tuning.run_benchmark),
    "permutation": partial(build_peer_table, permutation.run_benchmark),
    "readers": partial(build_peer_table, readers.run_benchmark),
    "commands": build_command_table,
    "first_runs": lambda quick: commands.measure_first_runs().round(1),
    "jobs": jobs.run_benchmark,
}
"""Maps each topic, which names a table in the manual, to a function of `quick` that builds it."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", choices=TABLE_BUILDERS, help="default: all")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="use smaller inputs, with noisier timings")
    mode.add_argument("--write", action="store_true", help="update the manual")
    arguments = parser.parse_args()
    for topic in arguments.topics or TABLE_BUILDERS:
        text = format_markdown_table(TABLE_BUILDERS[topic](arguments.quick))
        print(f"\n{topic}\n\n{text}", flush=True)
        if arguments.write:
            replace_blocks("benchmarks.md", {topic: text})


if __name__ == "__main__":
    main()
