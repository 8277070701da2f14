import numpy as np
import pandas as pd
import pytest

import bvkit
from bvkit.analyses.train.card import build_model_card
from bvkit.cohort.grouping import get_group_ids
from bvkit.core.settings.base import FitSettings
from bvkit.training.dataset import Dataset

TAXA = [f"Prevotella sp{index}" for index in range(25)]
SUBJECTS = np.repeat(np.arange(24), 4)


def draw_counts(subjects, within_sd=0.7, seed=0):
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 2, (subjects.max() + 1, len(TAXA)))[subjects]
    abundances = np.exp(logits + rng.normal(0, within_sd, logits.shape))
    return rng.multinomial(rng.integers(5000, 9000, subjects.size), abundances / abundances.sum(1)[:, None])


def build_cohort(values, ids=None, columns=None, **options):
    ids = ids or [f"S{row:03d}" for row in range(len(values))]
    metadata = pd.DataFrame({"nugent": np.arange(len(ids)) % 2 * 8, **(columns or {})}, index=ids)
    return bvkit.from_frames(pd.DataFrame(values, ids, TAXA), metadata, label="nugent", **options)


def assert_groups_equal(cohort, expected):
    np.testing.assert_array_equal(pd.factorize(get_group_ids(cohort))[0], pd.factorize(expected)[0])


@pytest.mark.parametrize(
    "format_id",
    [
        lambda subject, visit: f"W{subject:02d}_V{visit + 1}",
        lambda subject, visit: f"W{subject:02d}V{visit + 1}",
        lambda subject, visit: f"P{subject}.d{7 * visit}",
        lambda subject, visit: f"{subject}" + ("", "-followup", "-6mo", "-final")[visit],
        lambda subject, visit: f"{('pre', 'post', 'mid', 'late')[visit]}_{subject:03d}",
        lambda subject, visit: f"KEN-{subject:03d}{'abcd'[visit]}",
        lambda subject, visit: f"{'ABCD'[visit]}{subject + 100}",
        lambda subject, visit: f"{subject + 100}0{visit}",
        lambda subject, visit: f"run{visit}_{subject}_S{4 * subject + visit}_L001",
        lambda subject, visit: f"site{subject % 3}_{subject // 3}_2021-0{visit + 1}-{subject + 1:02d}",
        lambda subject, visit: f"site{'AB'[subject % 2]}_{subject // 2:03d}_{visit}",
        lambda subject, visit: f"{chr(65 + subject)}K {visit}",
    ],
)
def test_subjects_are_inferred_from_ids(format_id):
    ids = [format_id(subject, row % 4) for row, subject in enumerate(SUBJECTS)]
    cohort = build_cohort(draw_counts(SUBJECTS), ids)
    assert_groups_equal(cohort, SUBJECTS)
    assert any("inferred from the sample IDs" in note for note in cohort.notes)


@pytest.mark.parametrize("header", ["StudyID", "record_id", "Kennung", "Clinic ID", "x"])
def test_subjects_are_inferred_from_any_column(header):
    columns = {"arm": SUBJECTS % 2, "y": SUBJECTS // 2, header: SUBJECTS + 100, "z": np.arange(96) // 2}
    assert_groups_equal(build_cohort(draw_counts(SUBJECTS), columns=columns), SUBJECTS)


def test_subjects_are_inferred_from_a_unique_id_column():
    aliases = [f"{subject}_{row % 4}" for row, subject in enumerate(SUBJECTS)]
    assert_groups_equal(build_cohort(draw_counts(SUBJECTS), columns={"SID": aliases}), SUBJECTS)


def test_visit_names_suffice_without_similar_compositions():
    ids = [f"W{subject}_visit{row % 4}" for row, subject in enumerate(SUBJECTS)]
    assert_groups_equal(build_cohort(draw_counts(np.arange(96)), ids), SUBJECTS)


@pytest.mark.parametrize(
    "format_id",
    [
        lambda row: f"plate{row // 12}_{'ABC'[row % 3]}{row % 12 // 3 + 1:02d}",
        lambda row: f"P{row // 12}.{'ABCD'[row % 4]}{row % 12 // 4 + 1}",
        lambda row: f"Run{row // 12}-{row % 12}",
        lambda row: f"site_{'ABCDEFGH'[row // 12]}_{row % 12:03d}",
        lambda row: f"SRR{1000 + row}",
        lambda row: f"V{row}",
    ],
)
def test_batches_are_not_subjects_despite_batch_effects(format_id):
    batches = np.arange(96) // 12
    cohort = build_cohort(draw_counts(batches, 2), list(map(format_id, range(96))), {"SeqRun": batches})
    assert_groups_equal(cohort, np.arange(96))


def test_columns_of_independent_samples_are_not_subjects():
    rng = np.random.default_rng(0)
    columns = {f"x{count}": rng.integers(count, size=96) for count in range(2, 60, 3)}
    assert_groups_equal(build_cohort(draw_counts(np.arange(96)), columns=columns), np.arange(96))


@pytest.mark.parametrize(
    "replicate",
    [
        lambda counts, rng: counts,
        lambda counts, rng: 3 * counts,
        lambda counts, rng: rng.poisson(counts * rng.lognormal(0, 0.15, counts.shape)),
        lambda counts, rng: rng.binomial(counts, 0.25),
    ],
    ids=["copied", "rescaled", "resequenced", "rarefied"],
)
@pytest.mark.parametrize("subject", [None, "code"])
def test_duplicates_are_grouped(replicate, subject):
    counts = draw_counts(np.arange(50))
    values = np.vstack([counts, replicate(counts, np.random.default_rng(1))])
    order = np.random.default_rng(2).permutation(100)
    cohort = build_cohort(values[order], columns={"code": np.arange(100)}, subject=subject)
    assert_groups_equal(cohort, order % 50)
    assert any("near-duplicates" in note for note in cohort.notes)


def test_pure_samples_are_not_duplicates():
    rng = np.random.default_rng(0)
    values = np.vstack([rng.multinomial(2000, [0.999, *[0.001 / 24] * 24], 60), draw_counts(np.arange(20))])
    assert_groups_equal(build_cohort(values), np.arange(80))


def test_large_table_is_searched_in_partitions():
    counts = draw_counts(np.arange(1500))
    ids = get_group_ids(build_cohort(np.vstack([counts, np.random.default_rng(0).poisson(counts)])))
    assert np.mean(ids[:1500] == ids[1500:]) > 0.98
    assert np.bincount(ids).max() == 2


def test_independent_disables_grouping():
    ids = [f"W{subject}_V{row % 4}" for row, subject in enumerate(SUBJECTS)]
    values = draw_counts(np.arange(24))[SUBJECTS]
    assert_groups_equal(build_cohort(values, ids, {"subject": SUBJECTS}, independent=True), np.arange(96))
    with pytest.raises(bvkit.InputError, match="contradicts"):
        build_cohort(values, independent=True, subject="nugent")


def test_dataset_and_card_use_duplicates_across_merged_cohorts():
    counts = draw_counts(np.arange(30))
    cohorts = [build_cohort(counts, [f"S{start + row}" for row in range(30)]) for start in (0, 47)]
    dataset = Dataset.from_cohort(bvkit.merge(cohorts).cohort, FitSettings())
    np.testing.assert_array_equal(dataset.subject_ids[:30], dataset.subject_ids[30:])
    assert (
        "kept duplicate and near-duplicate samples on one side" in build_model_card(dataset, "A")["summary"]
    )


def test_empty_sample_is_not_trained_on():
    values = draw_counts(np.arange(30)) * (np.arange(30) > 0)[:, None]
    for keep_empty in (False, True):
        assert Dataset.from_cohort(build_cohort(values, keep_empty=keep_empty), FitSettings()).y.size == 29
