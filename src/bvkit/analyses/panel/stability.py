"""The selection frequency of panel members, and the taxa that can substitute for them."""

import numpy as np
import pandas as pd

from bvkit.analyses.panel.curves import RATIOS, THRESHOLD, score_panels
from bvkit.analyses.panel.nested import PanelJob, compute_panel_accuracy
from bvkit.analyses.panel.samples import PanelSamples
from bvkit.core.seeds import create_generator
from bvkit.execution.tasks import TaskRecord

_MAX_SUBSTITUTES, _MAX_EVALUATED_SUBSTITUTES = 3, 10
_SUBSTITUTE_METRICS = ["correlation", "change", "change_if_dropped"]


def build_name_columns(
    samples: PanelSamples, columns: np.ndarray | pd.Series, prefix: str = ""
) -> dict[str, list[str]]:
    """Return the `feature` and `name` table columns for the target indices `columns`."""
    targets = [samples.target_set.targets[column] for column in columns]
    return {
        f"{prefix}feature": [target.feature for target in targets],
        f"{prefix}name": [target.name for target in targets],
    }


def build_frequency_table(samples: PanelSamples, orders: list[np.ndarray], panel: np.ndarray) -> pd.DataFrame:
    """Return the fraction of splits that select each target within `panel.size` steps, and at any step."""
    split_count, feature_count = len(orders), len(samples.target_set.targets)
    taxa, steps = np.concatenate(orders), np.concatenate([np.arange(order.size) + 1 for order in orders])
    selection_counts = np.bincount(taxa, minlength=feature_count)
    mean_steps = np.bincount(taxa, steps, feature_count) / np.where(
        selection_counts, selection_counts, np.nan
    )
    listed_taxa = np.union1d(taxa, panel)
    table = pd.DataFrame(
        build_name_columns(samples, listed_taxa)
        | {
            "in_panel": np.isin(listed_taxa, panel),
            "chosen": np.bincount(taxa, steps <= panel.size, feature_count)[listed_taxa] / split_count,
            "chosen_at_any_size": selection_counts[listed_taxa] / split_count,
            "mean_step": mean_steps[listed_taxa],
        }
    )
    return table.sort_values(
        ["chosen", "chosen_at_any_size"], ascending=False, kind="stable", ignore_index=True
    )


def evaluate_substitutes(shared: tuple[PanelJob, np.ndarray, np.ndarray], key: tuple[int, int]) -> TaskRecord:
    """Cross-validate the ratio panel without member `key[0]`, unchanged, then with each substitute for it."""
    (job, panel, candidates), member_index = shared, key[0]
    samples, reduced_panel = job.samples, np.delete(panel, member_index)
    substitutes, correlations = _select_substitutes(samples, panel[member_index], reduced_panel, candidates)
    substituted_panels = np.tile(panel, (substitutes.size + 1, 1))
    substituted_panels[1:, member_index] = substitutes
    columns = np.union1d(panel, substitutes)
    repeat_count = 1 if job.held_out_studies else job.settings.panel_repeat_count
    splits, split_scores = job.splits[: len(job.splits) // repeat_count], []
    for split_index, (train, test) in enumerate(splits):
        rng = create_generator(job.settings.seed, "panel substitutes", split_index)
        training, values = samples.build_training_set(train, columns, rng), samples.values[test].T
        batch_scores, log_odds = [], None
        for panels in (reduced_panel[None], substituted_panels):
            fits, log_odds = training.fit_panels(np.searchsorted(columns, panels), RATIOS, log_odds)
            batch_scores.append(score_panels(fits, values[panels], RATIOS))
        split_scores.append(np.vstack(batch_scores))
    y, scores = samples.y[np.concatenate([split.test for split in splits])], np.hstack(split_scores)
    errors = np.nan_to_num((scores - y) ** 2, nan=1.0)
    return {
        "substitutes": substitutes,
        "correlation": correlations,
        "loss": errors[:, y == 1].mean(axis=1) + errors[:, y == 0].mean(axis=1),
        "accuracy": compute_panel_accuracy(y, scores, THRESHOLD),
    }


def _select_substitutes(
    samples: PanelSamples, member: int, others: np.ndarray, candidates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the candidates most correlated with `member` that overlap none of `others`, and Spearman's r."""
    targets = samples.target_set.targets
    columns = [
        column
        for column in candidates
        if column != member and not any(targets[column].overlaps(targets[other]) for other in others)
    ]
    ranks = pd.DataFrame(samples.values[:, [member, *columns]], columns=[member, *columns]).rank()
    correlations = ranks.corr()[member].iloc[1:].nlargest(_MAX_EVALUATED_SUBSTITUTES)
    return correlations.index.to_numpy(np.intp), correlations.to_numpy()


def build_substitute_table(
    samples: PanelSamples, panel: np.ndarray, records: list[TaskRecord]
) -> pd.DataFrame:
    """Return each member's best substitutes, among those that outperform dropping the member."""
    rows = []
    for member, record in zip(panel, records, strict=True):
        (reduced_accuracy, panel_accuracy), accuracies = record["accuracy"][:2], record["accuracy"][2:]
        reduced_loss, losses = record["loss"][0], record["loss"][2:]
        improving = np.flatnonzero((losses < reduced_loss) & (accuracies > reduced_accuracy))
        for index in improving[np.argsort(losses[improving], kind="stable")][:_MAX_SUBSTITUTES]:
            changes = accuracies[index] - panel_accuracy, reduced_accuracy - panel_accuracy
            rows.append((member, record["substitutes"][index], record["correlation"][index], *changes))
    table = pd.DataFrame(rows, columns=["member", "substitute", *_SUBSTITUTE_METRICS])
    names = build_name_columns(samples, table["member"])
    names |= build_name_columns(samples, table["substitute"], "stand_in_")
    return pd.DataFrame(names, dtype=str).join(table[_SUBSTITUTE_METRICS])
