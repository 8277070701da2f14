"""Arrange sections into the parts of the page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bvkit.report.blocks import Card, Section, count_words

_MAX_CARD_COUNT = 3
_MAX_SHARED_SCREEN_WORD_COUNT = 110
"""With more words in the cards, the first screen shows nothing else."""


@dataclass(frozen=True)
class Outline:
    """The parts of the page, in order."""

    cards: list[Card]
    has_answers: bool
    """False if no section has cards, so that `cards` only repeats the first findings."""
    warnings: list[str]
    main_sections: list[Section]
    detail_sections: list[Section]
    methods: list[str]
    """The description of the input comes first, wherever its section is."""
    references: list[str]
    appendix_sections: list[Section]

    @property
    def cards_fill_screen(self) -> bool:
        return self.has_answers and count_words(self.cards) > _MAX_SHARED_SCREEN_WORD_COUNT

    @property
    def section_keys(self) -> set[str]:
        return {s.key for s in (*self.main_sections, *self.detail_sections, *self.appendix_sections)}


def build_outline(sections: Sequence[Section]) -> Outline:
    """Group `sections` by their `placement`, keeping their order within each part."""
    main, detail, appendix = (
        [section for section in sections if section.placement == placement]
        for placement in ("main", "detail", "appendix")
    )
    cards = collect_cards(sections)
    finding_cards = [Card(s.title, "", s.findings[0], section_key=s.key) for s in main + detail if s.findings]
    input_first = sorted(sections, key=lambda section: section.key != "input")
    return Outline(
        cards=cards or finding_cards[:_MAX_CARD_COUNT],
        has_answers=bool(cards),
        warnings=list(dict.fromkeys(warning for section in sections for warning in section.warnings)),
        main_sections=main,
        detail_sections=detail,
        methods=list(dict.fromkeys(section.methods for section in input_first if section.methods)),
        references=list(dict.fromkeys(reference for section in sections for reference in section.references)),
        appendix_sections=appendix,
    )


def collect_cards(sections: Sequence[Section]) -> list[Card]:
    """Return the cards of the first screen, each with its `section_key` set."""
    cards = [
        replace(card, section_key=card.section_key or section.key)
        for section in sections
        for card in section.cards
    ]
    return cards[:_MAX_CARD_COUNT]
