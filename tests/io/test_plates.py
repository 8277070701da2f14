import numpy as np
import openpyxl
import pandas as pd
import pytest

import bvkit
from bvkit import InputError
from bvkit.core.settings.base import FitSettings
from bvkit.training.dataset import Dataset
from tests.io import plates
from tests.io.plates import (
    CALLS,
    COPIES,
    CURVES,
    GARDNERELLA,
    LACTOBACILLUS,
    PANEL,
    TAXA,
    TOTAL,
    Well,
    build_wells,
    write_rows,
)


@pytest.fixture
def read_rows(tmp_path):
    def read(rows, targets=None, **options):
        targets_path = targets and write_rows(tmp_path / "targets.csv", targets)
        return bvkit.read(
            write_rows(tmp_path / "plate.csv", rows), targets=targets_path, keep_empty=True, **options
        )

    return read


def predict_calls(cohort, **settings):
    return bvkit.predict(cohort, PANEL, **settings).calls.set_index("sample_id")


def get_copies(cohort):
    return pd.DataFrame(cohort.table.values.toarray(), cohort.table.sample_ids, cohort.table.features)


def assert_simulated_copies(cohort):
    pd.testing.assert_frame_equal(get_copies(cohort), COPIES[TAXA], rtol=1e-4, check_like=True)
    np.testing.assert_allclose(cohort.table.plate_quality.total_load, COPIES[TOTAL], rtol=1e-4)
    assert not any(cohort.table.plate_quality.flags)


def test_plate_gives_the_same_calls_as_copies_logarithms_and_ct(read_rows):
    samples = [well for well in build_wells() if well.task == "UNKNOWN"]
    log_rows = [[*well[:2], np.log10(well.copies) if well.copies else "<LOD"] for well in samples]
    cohorts = [
        bvkit.from_frames(COPIES),
        bvkit.from_frames(COPIES, unit="copies"),
        bvkit.from_frames(np.log10(COPIES.clip(lower=1)).T, unit="log10-copies"),
        read_rows([["sample", "target", "log10 copies"], *log_rows]),
        read_rows(plates.build_cfx_rows(build_wells())),
        read_rows(plates.build_wide_rows(build_wells()), unit="ct"),
        read_rows(
            [["sample", "target", "Ct"], *([*well[:2], well.ct or 40] for well in samples)],
            [["target", "slope", "intercept"], *([name, *curve] for name, curve in CURVES.items())],
        ),
    ]
    anaerobe_fraction = 1 - COPIES[LACTOBACILLUS] / COPIES[TAXA].sum(axis=1)
    expected = (1 / (1 + np.exp(6 - 12 * anaerobe_fraction))).mask(COPIES.index == "S5")
    for calls in map(predict_calls, cohorts):
        assert calls["call"].tolist() == CALLS
        assert calls["reason"]["S5"] == "low load: 40 copies, where 1,000 are needed"
        np.testing.assert_allclose(calls["probability"], expected, atol=1e-5)
        np.testing.assert_allclose(calls["load"], COPIES[TOTAL], rtol=1e-4)


@pytest.mark.parametrize(
    ("build_rows", "delimiter", "encoding"),
    [
        (plates.build_quantstudio_rows, ",", "utf-8-sig"),
        (plates.build_stepone_rows, "\t", "utf-16"),
        (plates.build_cfx_rows, ";", "utf-8"),
        (plates.build_lightcycler96_rows, "\t", "utf-8"),
    ],
)
def test_text_export_is_read_without_options(tmp_path, build_rows, delimiter, encoding):
    path = write_rows(tmp_path / "plate.txt", build_rows(build_wells()), delimiter, encoding)
    if delimiter == ";":
        path.write_text(path.read_text().replace(".", ","))
    assert_simulated_copies(bvkit.read(path))


def test_quantities_grouped_by_spaces_have_a_decimal_comma(read_rows):
    rows = plates.build_cfx_rows(build_wells())
    for row in rows:
        if row[4] == "Std-01":
            row[-1] = f"{row[-1]:,.3f}".replace(",", " ").replace(".", ",")
    assert_simulated_copies(read_rows(rows))


def test_results_sheet_is_read_from_a_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    rows = plates.build_quantstudio_rows(build_wells(), 45)
    for name, sheet_rows in {"Sample Setup": [row[:7] + row[9:] for row in rows], "Results": rows}.items():
        sheet = workbook.create_sheet(name)
        for row in sheet_rows:
            sheet.append(row)
    workbook.save(tmp_path / "plate.xlsx")
    assert_simulated_copies(bvkit.read(tmp_path / "plate.xlsx"))


def test_directory_of_single_target_exports_is_named_by_file(tmp_path):
    for target in CURVES:
        rows = plates.build_lightcycler480_rows(build_wells(COPIES[[target]]))
        write_rows(tmp_path / f"{target}.txt", rows, "\t")
    cohort = bvkit.read(tmp_path)
    assert predict_calls(cohort)["reason"]["NTC"].startswith("no target")
    assert_simulated_copies(cohort.take(np.arange(1, 7)))


def test_curve_is_recovered_from_exported_quantities(read_rows):
    wells = build_wells(has_standards=False)
    rows = [["Well", "Sample", "Target", "Task", "Cq", "Quantity"]]
    assert_simulated_copies(read_rows(rows + [["A1", *well[:3], well.ct, well.copies] for well in wells]))
    assert_simulated_copies(
        read_rows(rows + [["A1", *well[:3], well.ct, well.copies] for well in wells], unit="copies")
    )


@pytest.mark.parametrize("efficiency", ["90%", 0.9, 1.9])
def test_targets_table_sets_taxon_efficiency_and_limits(read_rows, efficiency):
    targets = [["Target", "Taxon", "Efficiency", "LOD", "max Ct"], ["*", "", "", "", 36]]
    targets += [["GV", GARDNERELLA, efficiency, "", ""], ["LB", LACTOBACILLUS, "", 100, ""]]
    cohort = read_rows([["sample", "GV", "LB"], ["a", 20, 30], ["b", 37, 35]], targets, unit="ct")
    assert cohort.table.features == (GARDNERELLA, LACTOBACILLUS)
    np.testing.assert_allclose(get_copies(cohort), [[1.9**20, 2**10], [0, 0]])


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ([["target", "slope"], [GARDNERELLA, 3.3]], "slope of 'Gardnerella' is 3.3"),
        ([["target", "efficiency"], [GARDNERELLA, 10]], "Write it as 95%"),
        ([["target", "intercept"], [GARDNERELLA, 38]], "no slope"),
        ([["target", "slop"], [GARDNERELLA, -3.3]], "Did you mean 'slope'"),
        ([["target", "slope"], ["Gardnerela", -3.3]], "Did you mean 'Gardnerella'"),
        ([["target", "taxon"], [GARDNERELLA, LACTOBACILLUS]], "several targets"),
    ],
)
def test_invalid_targets_table_is_refused(read_rows, targets, message):
    with pytest.raises(InputError, match=message):
        read_rows(plates.build_cfx_rows(build_wells()), targets)


def test_amplified_control_flags_only_the_samples_near_its_level(read_rows):
    wells = build_wells(control_copies={GARDNERELLA: 600})
    prediction = bvkit.predict(read_rows(plates.build_cfx_rows(wells)), PANEL)
    calls = prediction.calls.set_index("sample_id")
    assert calls["call"].tolist() == [*CALLS[:5], "no_call"]
    assert calls.index[calls["warning"].str.contains("control amplified 'Gardnerella'")].tolist() == ["S1"]
    assert calls["reason"]["S6"].startswith("contamination: a no-template control amplified 'Gardnerella'")
    assert any("600.0 copies" in warning for warning in prediction.warnings)


def test_control_affects_only_the_same_plate(tmp_path):
    for name, copies, control_copies in (("a", COPIES[:3], {GARDNERELLA: 600}), ("b", COPIES[3:], {})):
        write_rows(tmp_path / f"{name}.csv", plates.build_cfx_rows(build_wells(copies, control_copies)))
    assert predict_calls(bvkit.read(tmp_path))["call"].tolist() == CALLS
    write_rows(tmp_path / "c.csv", plates.build_cfx_rows(build_wells(COPIES[:1])))
    with pytest.raises(InputError, match=r"'S1' has wells .* on the plates 'a', 'c'"):
        bvkit.read(tmp_path)


@pytest.mark.parametrize("unit", [None, "copies"])
def test_water_control_in_a_table_of_copies_gets_no_call(unit):
    frame = COPIES[TAXA].rename({"S5": "water"})
    frame.loc["S1", GARDNERELLA] = 20
    cohort = bvkit.from_frames(frame, unit=unit)
    calls = predict_calls(cohort)
    assert calls["reason"]["water"] == "low load: 3 copies, where 1,000 are needed"
    assert calls["warning"]["S1"].startswith("contamination")
    assert predict_calls(cohort, min_load=0)["reason"]["water"].startswith("control")


def test_total_load_does_not_replace_the_targets_or_come_from_the_control():
    frame = pd.DataFrame([[0, 30, 0, 1e6], [0, 400, 0, 3e3], [0, 0, 0, 2e3]], ["a", "b", "NTC"], list(CURVES))
    reasons = predict_calls(bvkit.from_frames(frame, unit="copies"))["reason"]
    assert reasons["a"] == "low load: 30 target copies, where 100 are needed"
    assert reasons["b"].startswith("low load: 400 copies")


def test_discordant_replicates_withhold_only_a_call_that_they_reverse(read_rows):
    outliers = [Well(sample, GARDNERELLA, "UNKNOWN", 3e5) for sample in ("S2", "S3")]
    cohort = read_rows(plates.build_cfx_rows(build_wells() + outliers))
    calls = predict_calls(cohort)
    assert get_copies(cohort)[GARDNERELLA]["S3"] == pytest.approx(4.4e4, rel=1e-4)
    assert (calls["call"]["S2"], calls["warning"]["S2"]) == (
        "positive",
        "replicates: discordant for 'Gardnerella'",
    )
    assert calls["reason"]["S3"].startswith("replicates: discordant for 'Gardnerella'")


def test_omitted_wells_are_not_non_detects(read_rows):
    rows = plates.build_quantstudio_rows(build_wells())
    for row in rows:
        if row[3:5] == ["S1", LACTOBACILLUS]:
            row[2] = True
    assert predict_calls(read_rows(rows))["reason"]["S1"] == "not measured: no valid well for 'Lactobacillus'"


def test_training_and_merging_exclude_samples_with_an_unmeasured_target(read_rows, tmp_path):
    labels = write_rows(
        tmp_path / "labels.csv",
        [["sample", "bv"], *zip(COPIES.index, ["negative", "positive"] * 3, strict=True)],
    )

    def read_without_wells(sample_ids):
        wells = [
            well for well in build_wells() if well.target != GARDNERELLA or well.sample not in sample_ids
        ]
        return read_rows(plates.build_cfx_rows(wells), metadata=labels, label="bv")

    cohort = read_without_wells({"S2"})
    assert any("('S2'). They are excluded from training" in note for note in cohort.notes)
    dataset = Dataset.from_cohort(cohort, FitSettings())
    assert sorted(dataset.cohort.table.sample_ids) == ["S1", "S3", "S4", "S5", "S6"]
    assert len(bvkit.merge([cohort, bvkit.simulate(20, 10)]).tables["merged"]) == 25
    with pytest.raises(InputError, match=r"unmeasured target \('S2', 'S4'"):
        Dataset.from_cohort(read_without_wells({"S2", "S4", "S6"}), FitSettings())


def test_target_without_a_curve_is_uncertain_beside_calibrated_ones(read_rows):
    wells = [well for well in build_wells() if (well.target, well.task) != (GARDNERELLA, "STANDARD")]
    calls = predict_calls(read_rows(plates.build_cfx_rows(wells)))
    assert calls["call"][:3].tolist() == ["negative", "positive", "no_call"]
    assert calls["reason"]["S3"].startswith("standard curve")


def test_spreadsheet_error_is_not_a_non_detect(read_rows):
    rows = plates.build_cfx_rows(build_wells())
    rows = [[*row[:6], "#REF!", *row[7:]] if (row[3], row[5]) == (GARDNERELLA, "S2") else row for row in rows]
    assert predict_calls(read_rows(rows))["reason"]["S2"].startswith("not measured")


def test_standards_without_quantities_leave_the_copies_uncertain(read_rows):
    calls = predict_calls(read_rows([row[:-1] for row in plates.build_cfx_rows(build_wells())]))
    assert (calls["reason"] + calls["warning"]).drop("S5").str.startswith("standard curve").all()


def test_dna_concentration_is_not_a_standard_curve(read_rows):
    rows = [
        ["A1", f"S{n}", GARDNERELLA, ct, dna] for n, (ct, dna) in enumerate([(20, 90), (25, 2), (24, 30)])
    ]
    cohort = read_rows([["Well", "Sample", "Target", "Ct", "Concentration"], *rows])
    np.testing.assert_allclose(get_copies(cohort)[GARDNERELLA], [2**20, 2**15, 2**16])


def test_invalid_plates_are_refused(read_rows):
    rows = plates.build_cfx_rows(build_wells())
    with pytest.raises(InputError, match="names no targets"):
        read_rows([row[:3] + row[4:] for row in rows])
    with pytest.raises(InputError, match=r"slope of 3\.20"):
        read_rows([rows[0], *([*row[:-1], 1 / row[-1] if row[4] == "Std-01" else ""] for row in rows[1:])])
    with pytest.raises(InputError, match=r"line 2, 'Cq' is '2o\.1'"):
        read_rows([rows[0], [*rows[1][:6], "2o.1", 0, 100], *rows[2:]])
    with pytest.raises(InputError, match="differ in 'Visit'"):
        read_rows([[*row, number % 2 if number else "Visit"] for number, row in enumerate(rows)])


@pytest.mark.parametrize("name", ["Total Lactobacillus", "Lactobacillus spp."])
def test_genus_total_is_used_instead_of_its_species(name):
    frame = COPIES.rename(columns={LACTOBACILLUS: name}).assign(
        **{"Lactobacillus iners": COPIES[LACTOBACILLUS] // 2}
    )
    calls, expected = (
        predict_calls(bvkit.from_frames(f.drop(columns=TOTAL), unit="copies")) for f in (frame, COPIES)
    )
    pd.testing.assert_frame_equal(calls[["probability", "load"]], expected[["probability", "load"]])


def test_copies_imply_an_assay():
    others = dict.fromkeys(("Sneathia", "Mobiluncus", "BVAB1", "BVAB2", "Prevotella"), 1)
    cohort = bvkit.from_frames(COPIES.assign(**others), unit="copies")
    assert predict_calls(cohort)["call"].tolist() == CALLS
    calls = bvkit.predict(cohort).calls
    assert calls["cst_reason"].str.startswith("assay").all() and calls["reason"][4].startswith("low load")
