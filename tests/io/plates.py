"""A simulated qPCR plate, and its rows as instruments export them."""

import csv
from typing import NamedTuple

import numpy as np
import pandas as pd

from bvkit.model.inputs import Inputs
from bvkit.model.model import Model
from bvkit.model.scorers import LinearScorer

LACTOBACILLUS, GARDNERELLA, FANNYHESSEA, TOTAL = (
    "Lactobacillus",
    "Gardnerella",
    "Atopobium vaginae",
    "Total 16S",
)
TAXA = [LACTOBACILLUS, GARDNERELLA, FANNYHESSEA]
CURVES = dict(zip([*TAXA, TOTAL], [(-3.2, 36.5), (-3.6, 39.5), (-3.4, 38.0), (-3.3, 37.0)], strict=True))
COPIES = pd.DataFrame(
    [
        [5e6, 200, 0, 6e6],
        [3e3, 4e6, 8e5, 2e7],
        [6e4, 4e4, 0, 3e5],
        [3e4, 4e4, 5e3, 1e5],
        [0, 3, 0, 40],
        [500, 2e3, 0, 9e3],
    ],
    ["S1", "S2", "S3", "S4", "S5", "S6"],
    list(CURVES),
)
CALLS = ["negative", "positive", "negative", "positive", "no_call", "positive"]
# Positive if the anaerobes have more copies than Lactobacillus.
PANEL = Model(
    name="panel",
    inputs=Inputs.from_guilds({name: [name] for name in TAXA}, basis="targets"),
    scorer=LinearScorer(coef=np.array([-6.0, 6.0, 6.0]), intercept=0.0),
)


class Well(NamedTuple):
    sample: str
    target: str
    task: str
    copies: float

    @property
    def ct(self):
        slope, intercept = CURVES[self.target]
        return round(intercept + slope * np.log10(self.copies), 6) if self.copies else None


def build_wells(copies=COPIES, control_copies=None, has_standards=True):
    """Return duplicate wells whose geometric mean is `copies`, with standards and controls."""
    wells = []
    for target in copies:
        wells += [Well("", target, "STANDARD", 10.0**power) for power in range(2, 7) if has_standards]
        wells.append(Well("", target, "NTC", (control_copies or {}).get(target, 0)))
        wells += [
            Well(sample, target, "UNKNOWN", value * factor)
            for sample, value in copies[target].items()
            for factor in (1.1, 1 / 1.1)
        ]
    return wells


def get_standard_copies(well):
    return well.copies if well.task == "STANDARD" else ""


def build_quantstudio_rows(wells, preamble_length=70):
    rows = [
        ["Block Type", "96-Well Block (0.2mL)"],
        *([f"Calibration {n}", "No"] for n in range(preamble_length)),
    ]
    rows += [[], ["Well", "Well Position", "Omit", "Sample Name", "Target Name", "Task", "Reporter", "CT"]]
    rows[-1] += ["Ct Mean", "Quantity"]
    for number, well in enumerate(wells, 1):
        rows.append([number, f"A{number}", False, well.sample, well.target, well.task, "FAM"])
        rows[-1] += [well.ct or "Undetermined", 25.0, get_standard_copies(well)]
    return [*rows, [len(wells) + 1, "H12"], [], ["Analysis Type", "Singleplex"]]


def build_stepone_rows(wells):
    rows = [
        ["* Block Type = 48well"],
        *([f"* Setting {n} = a b c"] for n in range(40)),
        [],
        ["[Sample Setup]"],
    ]
    rows += [
        ["Well", "Sample Name", "Target Name", "Task"],
        ["A1", "S1", TOTAL, "UNKNOWN"],
        [],
        ["[Results]"],
    ]
    rows.append(["Well", "Sample Name", "Target Name", "Task", "C\u0442", "Quantity"])
    for number, well in enumerate(wells):
        quantity = f"{well.copies:,.3f}" if well.task == "STANDARD" else ""
        rows.append([f"A{number}", well.sample, well.target, well.task, well.ct or "Undetermined", quantity])
    return [*rows, [], ["[Melt Curve Raw Data]"], ["Well", "Reading"], [1, 2]]


def build_cfx_rows(wells):
    contents = {"STANDARD": "Std-01", "NTC": "NTC", "UNKNOWN": "Unkn-03"}
    rows = [["", "Well", "Fluor", "Target", "Content", "Sample", "Cq", "Cq Mean", "Starting Quantity (SQ)"]]
    for number, well in enumerate(wells):
        names = [f"A{number:02d}", "SYBR", well.target, contents[well.task], well.sample]
        rows.append(["", *names, well.ct or "NaN", 0, get_standard_copies(well) or "NaN"])
    return rows


def build_lightcycler96_rows(wells):
    types = {"STANDARD": "Standard", "NTC": "Negative control", "UNKNOWN": "Unknown"}
    rows = [["Color", "Position", "Sample Name", "Gene Name", "Cq", "Concentration", "Call", "Excluded"]]
    rows[0] += ["Sample Type", "Standard"]
    for number, well in enumerate(wells):
        rows.append([255, f"A{number}", well.sample or f"Sample {number}", well.target, well.ct or "-", "-"])
        rows[-1] += ["Positive" if well.ct else "Negative", "Unchecked", types[well.task]]
        rows[-1].append(get_standard_copies(well) or "-")
    return rows


def build_lightcycler480_rows(wells):
    rows = [["Experiment: run 1  Selected Filter: FAM (465-510)"]]
    rows.append(["Include", "Color", "Pos", "Name", "Cp", "Concentration", "Standard", "Status"])
    for number, well in enumerate(wells):
        names = [True, 255, f"A{number}", well.sample or well.task]
        rows.append([*names, well.ct or "", "", get_standard_copies(well) or 0, ""])
    return rows


def build_wide_rows(wells):
    columns = [[well for well in wells if well.target == target] for target in CURVES]
    rows = [["Sample", "Task", "Quantity", *CURVES]]
    for row in zip(*columns, strict=True):
        rows.append(
            [row[0].sample, row[0].task, get_standard_copies(row[0]), *(well.ct or 40 for well in row)]
        )
    return rows


def write_rows(path, rows, delimiter=",", encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path
