"""Formats that are recognised only to give a specific error."""

import re
from typing import NoReturn

from bvkit.core.errors import InputError
from bvkit.io.files import InputFile

_FASTA_OR_FASTQ = re.compile(rb"[>@].*\n[ACGTN]{20}")


def sniff_zip(file: InputFile) -> bool:
    """Accept any zip archive. Zip-based formats must be registered before this one."""
    return file.archive is not None


def reject_zip(file: InputFile) -> NoReturn:
    """Raise InputError for a generic zip archive."""
    raise InputError(
        f"{file.source} is a zip archive, but not a workbook or a QIIME 2 artifact. Extract it first."
    )


def sniff_sequences(file: InputFile) -> bool:
    """Accept FASTA and FASTQ."""
    return bool(_FASTA_OR_FASTQ.match(file.data))


def reject_sequences(file: InputFile) -> NoReturn:
    """Raise InputError for a sequence file."""
    raise InputError(
        f"{file.source} contains sequences. Provide the abundance table that a pipeline computes from them."
    )
