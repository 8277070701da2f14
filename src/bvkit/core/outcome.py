"""The name of the outcome: what a positive label or call means. Prose says "with NAME" and "without NAME"."""

import re

from bvkit.core.errors import InputError

BV = "BV"
_BV_NAMES = frozenset({"bv", "bacterialvaginosis", "bacterialvaginosisbv"})


def normalize_outcome(name: str) -> str:
    """Collapse whitespace in `name`, and return `BV` for any spelling of bacterial vaginosis."""
    return BV if _to_key(name) in _BV_NAMES else " ".join(name.split())


def is_same_outcome(first: str, second: str) -> bool:
    """Whether two outcome names are equal, ignoring case and word separators."""
    return _to_key(normalize_outcome(first)) == _to_key(normalize_outcome(second))


def format_outcome_title(outcome: str) -> str:
    """Format `outcome` for the start of a title. A name such as "pH" keeps its case."""
    if outcome == BV:
        return "Bacterial vaginosis"
    return outcome[:1].upper() + outcome[1:] if outcome.split()[0].islower() else outcome


def check_model_outcome(model_name: str, model_outcome: str, label_outcome: str) -> None:
    """Raise `InputError` if a model predicts another outcome than that of the labels."""
    if not is_same_outcome(model_outcome, label_outcome):
        raise InputError(
            f"The model {model_name!r} predicts {model_outcome!r}, but the outcome of the labels is "
            f"{label_outcome!r}. If they mean the same, set `outcome={model_outcome!r}`; to use the model "
            "for another outcome, set `allow_other_outcome=True`."
        )


def _to_key(name: str) -> str:
    # A trailing sign is significant: "HPV+" differs from "HPV-".
    return re.sub(r"[\s_.()]+|-(?=\w)", "", name.casefold())
