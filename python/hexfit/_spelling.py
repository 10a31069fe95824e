"""The command line's options by their Python names, and its messages reworded to use those."""

import functools
import json
import os
import re
import shlex
from collections.abc import Iterable
from typing import NamedTuple

from hexfit import _core

_RENAMED = {"dim": "dims", "shape": "shapes", "from": "from_"}
_FUNCTIONS = ("plan", "optimize", "inspect", "run", "explain", "advise", "sweep", "diff", "export", "split", "compare")
_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'"""
_PLAIN_VALUES = ("native", "keep", "relax", "layout", "cache", "logits", "types")


class Option(NamedTuple):
    name: str  # Without its dashes.
    value: str  # What help calls it; empty for a flag.
    help: str


def keyword_of(name: str) -> str:
    return _RENAMED.get(name, name.replace("-", "_"))


@functools.cache
def options_of(command: str) -> dict[str, Option]:
    """By keyword. An unknown command has none."""
    return {keyword_of(row[0]): Option(*row) for row in _core.options(os.fsencode(command))}


@functools.cache
def _flags() -> dict[str, Option]:
    """A message may advise an option of another command."""
    flags = {f"--{option.name}": option for command in _FUNCTIONS for option in options_of(command).values()}
    return {**flags, "-o": flags["--output"]}


def _literal(word: str) -> str:
    """A number, or the N that stands for one, as it is; other words in quotes."""
    return word if re.fullmatch(r"N|\d+(\.\d+)?", word) else json.dumps(word, ensure_ascii=False)


def _argument(option: Option, words: list[str]) -> str:
    """`dims={"a": 1, "b": 2}` for the words of `--dim a=1 --dim b=2`."""
    keyword = keyword_of(option.name)
    if not option.value or not words:
        return f"{keyword}={'' if option.value else True}"
    if words == [option.value] and option.value.isalpha():
        return f"{keyword}={option.value}"  # It only stands for a value.
    if "=" not in option.value or not all("=" in word for word in words):
        values = ", ".join(map(_literal, words))
        return f"{keyword}={values}" if len(words) == 1 else f"{keyword}=[{values}]"
    entries = []
    for name, _, value in (word.rpartition("=") for word in words):
        extents = value.replace(",", ", ") if "," in value else f"{value},"
        shown = f"({extents})" if keyword == "shapes" else _literal(value)
        entries.append(f"{json.dumps(name, ensure_ascii=False)}: {shown}")
    return f"{keyword}={{{', '.join(entries)}}}"


def _arguments(typed: str) -> str:
    """A run of options, as the keywords of a call."""
    given: dict[Option, list[str]] = {}
    words: list[str] = []
    for word in re.findall(rf"{_QUOTED}|\S+", typed):
        if word in _flags():
            words = given.setdefault(_flags()[word], [])
        else:
            words.append(shlex.split(word)[0] if re.fullmatch(_QUOTED, word) else word)
    return ", ".join(_argument(option, words) for option, words in given.items())


@functools.cache
def _options_pattern() -> str:
    """Matches one or more options with their values.

    In a sentence, the word after an option may be its value ("--vtcm 4") or only the next word ("--vtcm sets
    another"). It is the value if it is quoted, is one of the option's choices, or is no plain word.
    """
    odd_word = r"[a-z]*(?:[A-Z0-9=/_]|[-.][a-z])(?:[\w=/+\[\]-]|\.\.\.|[.,:](?=[\w.]))*"
    patterns = []
    for flag, option in _flags().items():
        choices = [*_PLAIN_VALUES, *(re.findall(r"[a-z][-a-z]+", option.value) if "|" in option.value else ())]
        value = rf"(?: (?!-)(?:{_QUOTED}|{odd_word}|(?:{'|'.join(choices)})\b))?" if option.value else ""
        patterns.append(rf"{flag}(?![\w-]){value}")
    return "(?:{0})(?: (?:{0}))*".format("|".join(patterns))


def _reworded(match: re.Match[str]) -> str:
    if match["function"]:
        function = f"hexfit.{match['function']}"
        if match["rest"] == " --help":
            return f"help({function})"
        if not match["rest"]:
            return f"{function}()"
        options = re.search(rf"(?<= ){_options_pattern()}", match["rest"])
        return f"{function}(...{', ' + _arguments(options[0]) if options else ''})"
    if not match["options"]:
        return match[0]
    arguments = _arguments(match["options"])
    is_heading = match.string.startswith(":", match.end())
    return arguments.removesuffix("=True").removesuffix("=") if is_heading else arguments


def in_python(message: str, own_words: Iterable[str] = ()) -> str:
    """`add --dim n=4` as `add dims={"n": 4}`, and `hexfit plan` as `hexfit.plan()`.

    What is in double quotes stays, as do the caller's `own_words` and commands that have no function.
    """
    if "-" not in message and "hexfit " not in message:
        return message
    functions = "|".join([*_FUNCTIONS, "(?:targets|rewrites)(?=`)"])
    kept = [r'"[^"\n]*"', r"`[^`\n]*`", *(re.escape(word) for word in own_words if re.search(r"[\s(]-", word))]
    pattern = (
        rf"(?:`|(?<=: ))hexfit (?P<function>{functions})\b(?P<rest>[^`\n]*)(?:`|$)"
        rf"|{'|'.join(kept)}|(?<![^\s(])(?P<options>{_options_pattern()})"
    )
    return re.sub(pattern, _reworded, message, flags=re.MULTILINE)
