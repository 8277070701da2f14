"""The public function `select`."""

from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from bvkit.analyses.model_argument import ModelSource, list_model_files, resolve_model
from bvkit.analyses.predict.compute import call_cohort
from bvkit.analyses.select.compute import select_samples
from bvkit.analyses.select.keywords import SelectKeywords
from bvkit.analyses.select.settings import SelectSettings
from bvkit.cohort.arguments import require_cohort
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.grouping import get_group_ids, group_samples
from bvkit.core.errors import InputError
from bvkit.core.seeds import create_generator
from bvkit.core.settings.base import build_settings
from bvkit.core.settings.signature import expand_signature
from bvkit.evaluation.sampling import PROBABILITY_COLUMN
from bvkit.inference.calls import NO_CALL
from bvkit.storage.outputs import TABLE_SUFFIXES, create_csv_writer, resolve_output_file, write_files


@expand_signature(SelectSettings)
def select(
    cohort: Cohort,
    model: ModelSource = None,
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    **keywords: Unpack[SelectKeywords],
) -> pd.DataFrame:
    """Select the samples to Gram-stain, at random within strata of the predicted probability.

    Parameters
    ----------
    cohort
        The samples. Labels are ignored, and a no-call is never selected.
    model
        A `Model`, or anything that `load_model` accepts. By default, the built-in model.
    output
        The CSV or TSV file to write. By default nothing is written.
    overwrite
        Replace a different file at `output`.
    **keywords
        The options of `bvkit select --help`, with `_` for `-`.

    Returns
    -------
    pandas.DataFrame
        The `sample_id`, `stratum` and `sampling_probability` of each selected sample. With a column of labels
        added, it is the metadata for `calibrate`, `validate` and `describe`.

    Raises
    ------
    InputError
        If fewer than `count` samples have a call, or `output` exists.

    Examples
    --------
    >>> import bvkit
    >>> selection = bvkit.select(bvkit.simulate(100, 30), count=20)
    >>> list(selection), len(selection)
    (['sample_id', 'stratum', 'sampling_probability'], 20)
    """
    require_cohort(cohort, "select")
    settings = build_settings(SelectSettings, keywords)
    loaded_model = resolve_model(model)
    inputs: list[str | Path] = [*cohort.checksums, *list_model_files(model)]
    path = None if output is None else resolve_output_file(output, inputs, TABLE_SUFFIXES)
    _, calls = call_cohort(cohort, loaded_model, settings, drivers=False)
    if (called_count := int(np.sum(calls.call != NO_CALL))) < settings.count:
        raise InputError(
            f"`count={settings.count}` exceeds the number of samples of {cohort.name} that have a call: "
            f"{called_count:,} of {calls.call.size:,}. Lower `count`, or run predict to see the reason for "
            "each no-call."
        )
    rng = create_generator(settings.seed, "select")
    selection = select_samples(calls.probability, get_group_ids(group_samples(cohort)), settings.count, rng)
    table = pd.DataFrame(
        {
            "sample_id": [cohort.table.sample_ids[row] for row in selection.rows],
            "stratum": selection.stratum,
            PROBABILITY_COLUMN: selection.sampling_probability,
        }
    )
    if path:
        write_files({path: create_csv_writer(table, path)}, overwrite)
    return table
