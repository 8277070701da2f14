"""Turn wells into a table of copies per sample and target, with its quality data."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bvkit.cohort.cells import to_alphanumeric
from bvkit.cohort.plate_quality import PlateQuality
from bvkit.core.errors import InputError, format_names, suggest_choice
from bvkit.io.layout.headers import strip_header_unit
from bvkit.io.layout.hints import Hints
from bvkit.io.parsed_table import ParsedTable, build_table
from bvkit.io.plates import columns
from bvkit.io.plates.conversion import convert_wells
from bvkit.io.plates.replicates import collect_flags, combine_replicates, describe_controls
from bvkit.io.plates.targets import (
    TargetSetting,
    normalize_target_name,
    strip_replicate_suffix,
)
from bvkit.io.plates.wells import Wells


def quantify_wells(wells: Wells, hints: Hints, format: str) -> ParsedTable:
    """Convert `wells` to copies and combine their replicates. Targets that are not taxa become metadata."""
    frame, settings = _resolve_target_names(wells, hints)
    totals = [name for name in settings if columns.is_total_target(strip_header_unit(name) or name)]
    roles = {name: "metadata" for name in settings if name in totals or columns.is_control_target(name)}
    roles |= hints.get_explicit_roles([*settings, *wells.metadata.columns], wells.source)
    features = [name for name in settings if roles.get(name) != "metadata"]
    frame = _assign_well_roles(frame).assign(is_feature=frame["target"].isin(features))
    if not frame["is_listed"].any():
        raise InputError(
            f"{wells.source} has no wells with a sample name and a target. Name them, and export it again."
        )
    frame, notes, warnings = convert_wells(replace(wells, frame=frame), settings)
    pairs = combine_replicates(frame, wells.source)
    listed = frame[frame["is_listed"]].drop_duplicates("sample")
    sample_ids = listed["sample"].tolist()
    copies = pairs.pivot(index="sample", columns="target", values="copies").reindex(
        sample_ids, columns=list(settings)
    )
    features = [name for name in features if copies[name].notna().any()]
    warnings += describe_controls(frame, pairs)
    valid_totals = pairs[pairs["target"].isin(totals) & ~pairs["is_contaminated"]]
    quality = PlateQuality(
        valid_totals.groupby("sample")["copies"].max().reindex(sample_ids, fill_value=0).to_numpy(float),
        (listed["role"] == "negative").to_numpy(),
        collect_flags(pairs, copies[features]),
        tuple(warnings),
    )
    table = build_table(
        copies[features].fillna(0).to_numpy(float), sample_ids, features, wells.source, unit="copies"
    )
    others = copies.drop(columns=features).map(lambda value: "" if np.isnan(value) else f"{value:.10g}")
    metadata = pd.concat([wells.metadata.reindex(sample_ids).fillna(""), others], axis=1).astype(object)
    notes += _describe_wells(frame, pairs, copies[features], list(others.columns))
    return ParsedTable(
        replace(table, plate_quality=quality),
        format,
        metadata.reset_index(drop=True),
        non_taxon_fields=tuple(metadata.columns),
        notes=(*wells.notes, *notes, *warnings),
    )


def _resolve_target_names(wells: Wells, hints: Hints) -> tuple[pd.DataFrame, dict[str, TargetSetting]]:
    """Return the wells with each target under its taxon's name, and the settings under those names."""
    table = hints.targets
    spellings: dict[str, str] = {}
    names: dict[str, str] = {}
    settings: dict[str, TargetSetting] = {}
    for cell in wells.frame["target"].unique():
        target = strip_replicate_suffix(cell)
        is_new = to_alphanumeric(target) not in spellings
        target = spellings.setdefault(to_alphanumeric(target), target)
        setting = table.get_setting(target)
        names[cell] = name = setting.taxon or normalize_target_name(target)
        if is_new and name in settings:
            raise InputError(
                f"{wells.source} has several targets for {name!r}, such as {target!r}. Give each its own "
                "taxon in `targets`."
            )
        settings[name] = setting
    # A misspelled row would leave its target without the intended curve.
    unlisted = [name for key, name in spellings.items() if key not in set(map(to_alphanumeric, table.names))]
    unused = [name for name in table.names if to_alphanumeric(name) not in spellings]
    if unused and unlisted:
        raise InputError(
            f"`targets` lists {format_names(unused)}, which {wells.source} does not have. "
            f"{suggest_choice(unused[0], unlisted)}"
        )
    return wells.frame.assign(target=wells.frame["target"].map(names)), settings


def _assign_well_roles(frame: pd.DataFrame) -> pd.DataFrame:
    """Complete `role` from the sample names, and set `is_listed` for the wells of the table's samples.

    A control that only its name identifies stays in the table, so that no row disappears by its name.
    """
    is_sample = frame["role"] == "sample"
    named_roles = frame["sample"].map(
        {name: columns.parse_well_role(name) for name in frame["sample"].unique()}
    )
    is_standard = is_sample & (named_roles == "standard") & (frame["quantity"] > 0)
    is_standard &= not (frame["role"] == "standard").any()
    roles = (
        frame["role"].mask(is_sample & (named_roles == "negative"), "negative").mask(is_standard, "standard")
    )
    return frame.assign(role=roles, is_listed=is_sample & ~is_standard & (frame["sample"] != ""))


def _describe_wells(
    frame: pd.DataFrame, pairs: pd.DataFrame, copies: pd.DataFrame, other_targets: list[str]
) -> list[str]:
    notes = []
    if control_count := int((~frame["is_listed"]).sum()):
        notes.append(
            f"Wells of standards, of controls or without a name, which are not samples: {control_count:,}."
        )
    if (pairs["well_count"] > 1).any():
        discordant = pairs.loc[pairs["is_discordant"], "sample"].unique()
        names = f" ({format_names(discordant)})" if discordant.size else ""
        notes.append(
            f"Replicate wells are combined. Samples with discordant replicates: {discordant.size:,}{names}."
        )
    if (unmeasured := copies.index[copies.isna().any(axis=1)]).size:
        notes.append(
            f"Samples with a target that was not measured, which is not a non-detect: {unmeasured.size:,} "
            f"({format_names(unmeasured)}). They are excluded from training and merging."
        )
    if other_targets:
        notes.append(f"Targets that are not taxa are metadata, in copies: {format_names(other_targets)}.")
    return notes
