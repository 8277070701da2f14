"""The commands that train a model or apply one."""

import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import bvkit
from bvkit.analyses.calibrate.settings import CalibrateSettings
from bvkit.analyses.predict.settings import PredictSettings
from bvkit.analyses.select.settings import SelectSettings
from bvkit.analyses.specify.settings import SpecifySettings
from bvkit.analyses.train.settings import TrainSettings
from bvkit.analyses.validate.settings import ValidateSettings
from bvkit.cli.analyses import run_with_report
from bvkit.cli.console import print_items, print_warnings
from bvkit.cli.options import (
    SETTINGS,
    Config,
    Input,
    OutputDirectory,
    OutputFile,
    Overwrite,
    Table,
    get_changed_keywords,
    read_cohort,
)
from bvkit.cli.progress import show_progress
from bvkit.core.settings.input import InputOptions

if TYPE_CHECKING:
    from bvkit.analyses.model_argument import LoadedModel
    from bvkit.cohort.cohort import Cohort

ModelName = Annotated[
    str | None,
    Parameter(
        help="A .bvm file, a run directory, builtin (default), panel, "
        "lactobacillus, log-ratio, molbv or valencia."
    ),
]


def train(
    table: Table,
    /,
    *,
    output: OutputFile,
    overwrite: Overwrite = False,
    config: Config = None,
    options: Input = None,
    settings: Annotated[TrainSettings | None, SETTINGS] = None,
) -> None:
    """Fit one model on all samples and save it."""
    cohort = read_cohort(table, options)
    print_items(cohort.notes, stream=sys.stderr)
    with show_progress() as progress:
        model = bvkit.train(
            cohort, output, overwrite=overwrite, progress=progress, **get_changed_keywords(settings)
        )
    print(f"{model}\nWrote {output}")


def predict(
    table: Table,
    /,
    *,
    output: OutputFile,
    model: ModelName = None,
    overwrite: Overwrite = False,
    config: Config = None,
    options: Input = None,
    settings: Annotated[PredictSettings | None, SETTINGS] = None,
) -> None:
    """Call BV in new samples, by default with the built-in model."""
    cohort, loaded = _read_inputs(table, options, model)
    prediction = bvkit.predict(cohort, loaded, output, overwrite=overwrite, **get_changed_keywords(settings))
    print_items(cohort.notes, stream=sys.stderr)
    print_items(prediction.findings)
    print_warnings(prediction.warnings)
    print(f"Calls: {output}")


def validate(
    table: Table,
    /,
    *,
    output: OutputDirectory,
    model: ModelName = None,
    overwrite: Overwrite = False,
    config: Config = None,
    options: Input = None,
    settings: Annotated[ValidateSettings | None, SETTINGS] = None,
) -> None:
    """Evaluate a stored model and its boundary maps on a labelled cohort."""
    cohort, loaded = _read_inputs(table, options, model)
    run_with_report(partial(bvkit.validate, cohort, loaded), output, overwrite, settings)


def select(
    table: Table,
    /,
    *,
    output: OutputFile,
    model: ModelName = None,
    overwrite: Overwrite = False,
    config: Config = None,
    options: Input = None,
    settings: Annotated[SelectSettings | None, SETTINGS] = None,
) -> None:
    """Select the samples to Gram-stain, for calibration, validation and prevalence."""
    cohort, loaded = _read_inputs(table, options, model)
    selection = bvkit.select(cohort, loaded, output, overwrite=overwrite, **get_changed_keywords(settings))
    print_items(cohort.notes, stream=sys.stderr)
    print_items(
        [
            f"Selected {len(selection):,} of {len(cohort.table.sample_ids):,} samples. Give the slide reader "
            "only the sample IDs, because the strata reveal the model's prediction.",
            "Add the scores as a column named nugent, then pass the file as `metadata`, with "
            "`label='nugent'`, to calibrate, validate or describe.",
        ]
    )
    print(f"Samples: {output}")


def calibrate(
    table: Table,
    /,
    *,
    output: OutputFile,
    model: ModelName = None,
    overwrite: Overwrite = False,
    config: Config = None,
    options: Input = None,
    settings: Annotated[CalibrateSettings | None, SETTINGS] = None,
) -> None:
    """Adapt a model to this laboratory, from labels for some of its samples."""
    cohort, loaded = _read_inputs(table, options, model)
    calibrated = bvkit.calibrate(
        cohort, loaded, output, overwrite=overwrite, **get_changed_keywords(settings)
    )
    print_items(cohort.notes, stream=sys.stderr)
    print_items(calibrated.get_card_strings("summary"))
    print_warnings(calibrated.get_card_strings("warnings"))
    print(f"Model: {output}")


def specify(
    *,
    output: OutputFile,
    model: Annotated[
        str, Parameter(help="A panel's .bvm file, its run directory, or the ready panel.")
    ] = "panel",
    overwrite: Overwrite = False,
    config: Config = None,
    settings: Annotated[SpecifySettings | None, SETTINGS] = None,
) -> None:
    """Write a panel's formula and threshold for a laboratory that does not use bvkit."""
    bvkit.specify(model, output, overwrite=overwrite, **get_changed_keywords(settings))
    print(f"Specification: {output}")


def _read_inputs(table: str, options: InputOptions | None, model: str | None) -> tuple[Cohort, LoadedModel]:
    """Load the model first, because its taxa are needed to read an assay's table."""
    from bvkit.analyses.model_argument import LoadedModel

    loaded = LoadedModel(bvkit.load_model(model), model)
    return read_cohort(table, options, keep_empty=True, known_taxa=loaded.model.inputs.taxa), loaded
