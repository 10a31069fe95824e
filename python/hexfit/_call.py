"""Turns Python arguments into the command line's words, and its result into an answer or an exception."""

import atexit
import difflib
import json
import numbers
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from hexfit import _core
from hexfit._answers import Answer, BadInput, Error, Record, Unmet


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


Model = str | os.PathLike[str] | ModelProto
AnswerType = TypeVar("AnswerType", bound=Answer)

_RENAMED = {"dims": "dim", "shapes": "shape", "from_": "from"}
_REPEATED = {"from", "to"}  # A tensor's name may hold a comma.
_ANSWERED, _UNMET, _BAD_INPUT, _INCOMPLETE, _INTERRUPTED = 0, 1, 2, 3, 130
_PATH = re.compile(r"FILE|DIR|PATH|\w+\.\w+")  # As help names such a value.

atexit.register(_core.stop_calls)
os.register_at_fork(after_in_child=_core.forget_calls)


class WrongType(BadInput, TypeError):
    """A keyword's value of a type that its option cannot take."""


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes))


def _plain(value: Any) -> Any:
    """NumPy's scalars as Python's."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _spelled(keyword: str, value: Any) -> str:
    value = _plain(value)
    if _is_list(value):
        return ",".join(_spelled(keyword, item) for item in value)
    if isinstance(value, bool) or not isinstance(value, (str, bytes, os.PathLike, numbers.Number)):
        raise WrongType(f"{keyword} takes text or numbers, not {value!r}")
    return os.fsdecode(value) if isinstance(value, (bytes, os.PathLike)) else str(value)


def _unknown_keyword(command: str, keyword: str, known: Iterable[str]) -> BadInput:
    spellings = {name: keyword for keyword, name in _RENAMED.items()}
    keywords = [spellings.get(name, name.replace("-", "_")) for name in known]
    nearest = difflib.get_close_matches(keyword, keywords, 1, 0)[0]
    return BadInput(f"{command} has no option {keyword}\n  fix: did you mean {nearest}?")


def option_words(command: str, options: Mapping[str, Any]) -> list[str]:
    """`vtcm=[2, 4]` is `--vtcm 2,4`, `dims={"n": 1}` is `--dim n=1`, and `require_fit=True` is `--require-fit`."""
    known, words = _core.options(command), []
    for keyword, value in options.items() if known else ():
        name, value = _RENAMED.get(keyword, keyword).replace("_", "-"), _plain(value)
        if name not in known and name != "help":
            raise _unknown_keyword(command, keyword, known)
        if value is None or value is False:
            continue
        if not known.get(name):
            if value is not True:
                raise WrongType(f"{keyword} takes True or False, not {value!r}")
            words.append(f"--{name}")
            continue
        if _PATH.fullmatch(known[name]) and not isinstance(value, (str, bytes, os.PathLike)):
            raise WrongType(f"{keyword} takes a path, not {value!r}")
        if isinstance(value, Mapping):
            values = [f"{key}={_spelled(keyword, item)}" for key, item in value.items()]
        else:
            items = value if name in _REPEATED and _is_list(value) else [value]
            values = [_spelled(keyword, item) for item in items]
        words += [word for item in values for word in (f"--{name}", item)]
    return words


def call(kind: type[AnswerType], command: str, arguments: Sequence[Model], options: Mapping[str, Any]) -> AnswerType:
    words, serialised = [command], None
    for argument in arguments:
        if isinstance(argument, (str, os.PathLike)):
            path = os.fsdecode(argument)
            words.append(f"./{path}" if path.startswith("-") else path)
        elif hasattr(argument, "SerializeToString") and len(arguments) == 1:
            words.append("model")
            serialised = argument.SerializeToString()
        else:
            raise TypeError(f"{command} takes paths, or one onnx.ModelProto, not {type(argument).__name__}")
    status, text, document, message = _core.invoke(
        [os.fsencode(w) for w in words + option_words(command, options)], serialised
    )
    if status == _INTERRUPTED:
        raise KeyboardInterrupt
    answer = kind(json.loads(document or "{}", object_hook=Record))
    answer.text = text.decode(errors="replace")
    if status in (_ANSWERED, _INCOMPLETE):
        return answer
    error = {_UNMET: Unmet, _BAD_INPUT: BadInput}.get(status, Error)(message)
    error.answer = answer or None
    raise error
