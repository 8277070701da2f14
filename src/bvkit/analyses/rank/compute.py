"""Each feature's mean importance and selection frequency under each ranking method."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from bvkit.analyses.rank.folds import FoldRankings, rank_in_folds
from bvkit.analyses.rank.settings import RankSettings
from bvkit.analyses.rank.univariate import compute_univariate_statistics
from bvkit.execution.tasks import Runner
from bvkit.training.dataset import Dataset

_RANKING_COLUMNS = ["ranking", "place", "feature", "name", "importance", "sd", "mean_place", "chosen"]
_AGREEMENT_COLUMNS = ["ranking", "other", "shared", "top"]


@dataclass(frozen=True, eq=False)
class RankResult:
    """Feature rankings, averaged over the training sets of repeated cross-validation.

    This is `Result.analysis` of `bvkit.rank`.

    Attributes
    ----------
    settings : RankSettings
        The settings of the analysis.
    rankings : FoldRankings
        The scores, ranks and selections of each ranking method in each fold.
    univariate_statistics : pandas.DataFrame
        Each feature's direction, prevalence, Pearson correlation, AUC and Holm-adjusted p-value, in the
        dataset's column order.
    tables : dict of str to pandas.DataFrame
        `feature_ranks` (one row per feature, best first), `rankings` and `ranking_agreement`.
    outcome : str
        What a positive label means.
    skip_reason : str or None
        The reason why the analysis was skipped, in which case the tables are empty.
    """

    settings: RankSettings
    rankings: FoldRankings
    univariate_statistics: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    outcome: str
    skip_reason: str | None


def compute_rankings(dataset: Dataset, settings: RankSettings, runner: Runner) -> RankResult:
    """Rank the features on the training rows of repeated folds, and average over the folds."""
    rankings = rank_in_folds(dataset, settings, runner, "Ranking features")
    statistics = compute_univariate_statistics(dataset, settings)
    skip_reason = find_skip_reason(dataset, rankings)
    if skip_reason:
        tables = {
            "feature_ranks": statistics.assign(median_place=np.nan, chosen=np.nan).iloc[:0],
            "rankings": pd.DataFrame(columns=_RANKING_COLUMNS),
            "ranking_agreement": pd.DataFrame(columns=_AGREEMENT_COLUMNS),
        }
    else:
        mean_rankings = {name: _average_ranking(rankings, name, statistics) for name in rankings.names}
        sorted_rankings = [table.sort_values("place") for table in mean_rankings.values()]
        tables = {
            "feature_ranks": _build_consensus_table(mean_rankings, statistics),
            "rankings": pd.concat(sorted_rankings, ignore_index=True)[_RANKING_COLUMNS],
            "ranking_agreement": _build_agreement_table(mean_rankings, min(settings.top, len(statistics))),
        }
    return RankResult(settings, rankings, statistics, tables, dataset.outcome, skip_reason)


def find_skip_reason(dataset: Dataset, rankings: FoldRankings) -> str | None:
    """Return the reason why `rankings` support no result, or None."""
    if reason := dataset.check_sample_size():
        return reason
    return (
        None if rankings.ranks.any() else "no feature both varies between samples and passes `min_prevalence`"
    )


def _average_ranking(rankings: FoldRankings, name: str, statistics: pd.DataFrame) -> pd.DataFrame:
    """Average one ranking over the folds, in dataset column order. Unranked features count as last."""
    ranking_index = rankings.names.index(name)
    scores, ranks = rankings.scores[:, ranking_index], rankings.ranks[:, ranking_index]
    importance, mean_rank = scores.mean(axis=0), np.where(ranks > 0, ranks, ranks.shape[1]).mean(axis=0)
    order = np.lexsort((mean_rank, -importance, ~ranks.any(axis=0)))
    return statistics[["feature", "name"]].assign(
        ranking=name,
        place=np.argsort(order) + 1,
        importance=importance,
        sd=scores.std(axis=0, ddof=1),
        mean_place=mean_rank,
        chosen=rankings.is_selected[:, ranking_index].mean(axis=0),
    )


def _build_consensus_table(mean_rankings: dict[str, pd.DataFrame], statistics: pd.DataFrame) -> pd.DataFrame:
    """Sort by median rank, which is robust to a tree or a lasso dropping a redundant feature."""
    ranks = pd.DataFrame({f"place_{name}": table["place"] for name, table in mean_rankings.items()})
    table = statistics.join(ranks)
    table.insert(2, "median_place", ranks.median(axis=1))
    table.insert(3, "chosen", np.mean([ranking["chosen"] for ranking in mean_rankings.values()], axis=0))
    return table.iloc[np.lexsort((ranks.mean(axis=1), table["median_place"]))].reset_index(drop=True)


def _build_agreement_table(mean_rankings: dict[str, pd.DataFrame], top_count: int) -> pd.DataFrame:
    in_top = {name: table["place"] <= top_count for name, table in mean_rankings.items()}
    rows = [
        (first, second, int((in_top[first] & in_top[second]).sum()), top_count)
        for first, second in combinations(in_top, 2)
    ]
    return pd.DataFrame(rows, columns=_AGREEMENT_COLUMNS)
