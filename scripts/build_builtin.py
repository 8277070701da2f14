"""Rebuild the built-in model and the ready panel, with their cards and their tables in the manual.

python -m scripts.build_builtin [OUTPUT_DIRECTORY]    also writes every table there as CSV
"""

import sys
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from bvkit.core.files import write_csv
from bvkit.core.settings.input import InputOptions
from bvkit.inference.named_models import BASELINES, BUILTIN, PANEL, SHIPPED_MODEL_PATHS, load_model
from bvkit.io.load import load_cohort
from scripts.builtin.build import build_builtin
from scripts.builtin.cohorts import COHORTS
from scripts.builtin.panel import build_panel
from scripts.builtin.performance import MEAN
from scripts.builtin.prevalence import format_prevalence_table
from scripts.builtin.targets import build_panel_target_table, build_target_table
from scripts.pages import format_markdown_table, replace_blocks


def format_interval_table(table: pd.DataFrame) -> str:
    """Format `table` as Markdown, with each confidence interval next to its estimate."""
    cells = table.map(lambda value: f"{value:.3f}" if isinstance(value, float) else str(value))
    for name in [column.removesuffix("_low") for column in table if column.endswith("_low")]:
        cells[name] += " (" + cells.pop(f"{name}_low") + " to " + cells.pop(f"{name}_high") + ")"
    return format_markdown_table(cells)


def format_page_tables(tables: dict[str, pd.DataFrame]) -> dict[str, str]:
    """Return the Markdown for each placeholder in the manual page."""
    cohorts, recall = tables["by_cohort"], tables["category_recall"]
    pairs = cohorts.assign(
        pair=[f"{row.balanced_accuracy:.3f} / {row.auc:.3f}" for row in cohorts.itertuples()]
    )
    summary = pairs.pivot(index="model", columns="cohort", values="pair").loc[
        [BUILTIN, *BASELINES], [*COHORTS, MEAN]
    ]
    displayed_tables = {
        "targets": build_target_table(tables)[["measure", "measured"]],
        "cohorts": pd.DataFrame(COHORTS.values(), index=pd.Index(COHORTS, name="cohort")).reset_index(),
        "summary": summary.reset_index(),
        "category_recall": recall[(recall["model"] == BUILTIN) | (recall["cohort"] == MEAN)],
        "by_cohort": cohorts[cohorts["model"] == BUILTIN].drop(columns=["model", "auc_of_called"]),
        "by_population": tables["by_population"].dropna().drop(columns=["no_calls", "auc_of_called"]),
        **{
            name: tables[name]
            for name in (
                "against_baselines",
                "by_nugent_band",
                "nugent_estimate",
                "calibration",
                "background",
            )
        },
    }
    return {name: format_interval_table(table) for name, table in displayed_tables.items()}


def format_panel_page_tables(tables: dict[str, pd.DataFrame]) -> dict[str, str]:
    """Return the Markdown for each placeholder in the manual page on panels."""
    by_model = tables["by_cohort"].set_index(["model", "cohort"])
    table = by_model.loc[PANEL].filter(regex="balanced_accuracy|sensitivity|specificity|no_calls")
    table["Lactobacillus rule"] = by_model.loc["lactobacillus", "balanced_accuracy"]
    displayed_tables = {
        "panel_summary": build_panel_target_table(tables)[["measure", "measured"]],
        "panel_by_cohort": table.reset_index(),
        "panel_indeterminate": tables["indeterminate"],
    }
    return {name: format_interval_table(table) for name, table in displayed_tables.items()}


def main(output_directory: str = "") -> None:
    cohorts = [load_cohort(name, InputOptions()) for name in COHORTS]
    baselines = {name: load_model(name) for name in BASELINES}
    with threadpool_limits(1):
        builtin = build_builtin(cohorts, baselines)
        panel = build_panel(cohorts, {"lactobacillus": baselines["lactobacillus"]})
    texts = format_page_tables(builtin.tables)
    replace_blocks("builtin-model.md", texts)
    replace_blocks("calibrate.md", {"prevalence": format_prevalence_table(builtin.tables["prevalence"])})
    replace_blocks("panel.md", format_panel_page_tables(panel.tables))
    print(texts["summary"])
    for result, prefix, build_targets in (
        (builtin, "", build_target_table),
        (panel, "panel_", build_panel_target_table),
    ):
        result.model.save(SHIPPED_MODEL_PATHS[result.model.name])
        tables = result.tables | {"targets": build_targets(result.tables)}
        print("", format_interval_table(tables["targets"]), result.model.card["summary"], sep="\n")
        for name, table in tables.items() if output_directory else ():
            write_csv(table, Path(output_directory) / f"{prefix}{name}.csv")


if __name__ == "__main__":
    main(*sys.argv[1:])
