"""The references that a report cites, and the software versions that produced it."""

import re
from collections.abc import Iterable, Mapping

import pandas as pd

from bvkit.io.datasets import get_public_cohorts
from bvkit.report.blocks import Section, Table

# Authors and year as cited in the text -> journal, volume and first page.
_SOURCES = {
    "Aitchison 1982": "J R Stat Soc B 44:139",
    "Akiba et al. 2019": "Proc KDD 2623",
    "Altman and Bland 2011": "BMJ 343:d2304",
    "Bates et al. 2024": "J Am Stat Assoc 119:1434",
    "Beck and Foster 2015": "BioData Min 8:23",
    "Breiman 2001": "Mach Learn 45:5",
    "Celeste et al. 2026": "PLoS Comput Biol 22:e1014767",
    "Chen and Guestrin 2016": "Proc KDD 785",
    "Collins et al. 2024": "BMJ 385:e078378",
    "Cortes and Vapnik 1995": "Mach Learn 20:273",
    "Deng et al. 2022": "Bioengineered 13:2981",
    "Fisher et al. 2019": "J Mach Learn Res 20(177):1",
    "France et al. 2020": "Microbiome 8:166",
    "Friedman 2001": "Ann Stat 29:1189",
    "Friedman et al. 2010": "J Stat Softw 33(1):1",
    "Holm 1979": "Scand J Stat 6:65",
    "Huang et al. 2023": "PLoS Comput Biol 19:e1011240",
    "Kira and Rendell 1992": "Proc ICML 249",
    "Migut et al. 2013": "Data Min Knowl Discov 29:273",
    "Mirzayi et al. 2021": "Nat Med 27:1885",
    "Nadeau and Bengio 2003": "Mach Learn 52:239",
    "Newcombe 1998": "Stat Med 17:873",
    "Nugent et al. 1991": "J Clin Microbiol 29:297",
    "Robnik-Šikonja and Kononenko 2003": "Mach Learn 53:23",
    "Rubin 1981": "Ann Stat 9:130",
    "Rumelhart et al. 1986": "Nature 323:533",
    "Tjur 2009": "Am Stat 63:366",
    "Usyk et al. 2022": "Nat Commun 13:233",
    "Van Calster et al. 2019": "BMC Med 17:230",
    "Varma and Simon 2006": "BMC Bioinformatics 7:91",
    "Vickers and Elkin 2006": "Med Decis Making 26:565",
}


def list_references(sections: Iterable[Section]) -> list[str]:
    """List the sources that the methods and explanations of `sections` cite, alphabetically."""
    text = " ".join(f"{section.methods} {section.explanation}" for section in sections)
    text = re.sub(r"\((?=\d{4})", "", text)
    return [f"{citation}, {source}." for citation, source in _SOURCES.items() if citation in text]


def build_version_section(
    sections: Iterable[Section], versions: Mapping[str, str], public_names: set[str]
) -> Section:
    """Build the section of `versions`, with the references of `sections` and of the public data."""
    credits = [f"{entry.credit}." for name, entry in get_public_cohorts().items() if name in public_names]
    return Section(
        key="versions",
        title="Software versions",
        explanation="The run directory's run.json also has the settings and the checksums of the inputs.",
        blocks=[
            Table("Versions in this run.", pd.DataFrame(versions.items(), columns=["software", "version"]))
        ],
        references=sorted({*list_references(sections), *credits}),
        placement="appendix",
    )
