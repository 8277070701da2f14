"""The training cohorts, with a model-compiled summary of their sequencing methods."""

from typing import NamedTuple

UNITED_STATES = "United States"


class CohortDetails(NamedTuple):
    """Where and how a cohort was sequenced."""

    country: str
    primers: str
    database: str


COHORTS = {
    "ravel2011": CohortDetails(UNITED_STATES, "16S V1-V2 (27F, 338R)", "RDP, with speciateIT"),
    "srinivasan2012": CohortDetails(UNITED_STATES, "16S V3-V4 (338F, 806R)", "custom vaginal reference set"),
    "gajer2012": CohortDetails(UNITED_STATES, "16S V1-V2 (27F, 338R)", "RDP, with speciateIT"),
    "ravel2013_daily": CohortDetails(UNITED_STATES, "16S V1-V3", "unknown"),
    "holm2023": CohortDetails(UNITED_STATES, "none (shotgun)", "VIRGO"),
    "usyk2022_molbv": CohortDetails(UNITED_STATES, "16S V4 (515F, 806R)", "Greengenes"),
    "hummelen2010": CohortDetails("Tanzania", "16S V6", "NCBI, by BLAST"),
}
