"""The user-facing exception, and formatting of its messages."""

import re
from collections.abc import Iterable

_KEYWORD = re.compile(r"(?<![\w'\"`])`([a-z][a-z_]*)(?:=([^`]+))?`")
_QUOTED_WORD = re.compile(r"'([\w.:/-]+)'")
_MAX_NAME_LENGTH = 80


class InputError(ValueError):
    """Invalid input or settings.

    The message is one paragraph that gives the file, the location and the remedy. It names parameters as
    Python keywords in backticks, which the command line shows as flags.

    Examples
    --------
    >>> import bvkit
    >>> try:
    ...     bvkit.rank(bvkit.simulate(), jobs=0)
    ... except bvkit.InputError as error:
    ...     print(error.parameters)
    ('jobs',)
    """

    @property
    def parameters(self) -> tuple[str, ...]:
        """The keyword parameters that the message names, in order."""
        return tuple(dict.fromkeys(match[1] for match in _KEYWORD.finditer(str(self))))


def format_names(names: Iterable[object], max_count: int = 5) -> str:
    """Quote the first `max_count` names and count the rest."""
    texts = [str(name) for name in names]
    listed = ", ".join(
        repr(text if len(text) <= _MAX_NAME_LENGTH else text[: _MAX_NAME_LENGTH - 3] + "...")
        for text in texts[:max_count]
    )
    return listed if len(texts) <= max_count else f"{listed} and {len(texts) - max_count:,} more"


def suggest_choice(name: str, choices: Iterable[object]) -> str:
    """Return a sentence that proposes the choice closest to `name`, or lists the choices."""
    from difflib import get_close_matches  # Its import would slow `--help`.

    choices_by_key = {str(choice).casefold(): str(choice) for choice in choices}
    query = name.casefold()
    matches = get_close_matches(query, choices_by_key, n=1) or [key for key in choices_by_key if query in key]
    if matches:
        return f"Did you mean {choices_by_key[matches[0]]!r}?"
    if not choices_by_key:
        return "There are no choices."
    return f"The choices are {format_names(choices_by_key.values(), 12)}."


def format_as_flags(text: str) -> str:
    """Respell each backticked keyword in `text` as a flag: `taxa_in='rows'` becomes --taxa-in rows."""

    def format_flag(match: re.Match[str]) -> str:
        name, value = match[1].replace("_", "-"), match[2]
        if value in (None, "True", "False"):
            return f"--no-{name}" if value == "False" else f"--{name}"
        word = _QUOTED_WORD.fullmatch(value)
        return f"--{name} {word[1] if word else value}"

    return _KEYWORD.sub(format_flag, text)
