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
from hexfit._spelling import in_python, keyword_of, options_of


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


Model = str | os.PathLike[str] | ModelProto | Mapping[str, Any]
AnswerType = TypeVar("AnswerType", bound=Answer)

_REPEATED = {"from", "to"}  # A tensor's name may hold a comma.
_ANSWERED, _UNMET, _BAD_INPUT, _INCOMPLETE, _INTERRUPTED = 0, 1, 2, 3, 130
_PATH = re.compile(r"FILE|DIR|PATH|\w+\.\w+")  # As help names such a value.
# What an answer calls the models that are given in memory, where that is not one "model".
_MODEL_NAMES = {"diff": ["the first model", "the second model"], "check": [], "calibrate": [], "targets": []}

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


def option_words(command: str, options: Mapping[str, Any]) -> list[str]:
    """`vtcm=[2, 4]` is `--vtcm 2,4`, `dims={"n": 1}` is `--dim n=1`, and `require_fit=True` is `--require-fit`."""
    known, words = options_of(command), []
    for keyword, value in options.items() if known else ():
        if keyword_of(keyword) not in known and keyword != "help":
            nearest = difflib.get_close_matches(keyword, known, 1, 0)[0]
            raise BadInput(f"{command} has no option {keyword}\n  fix: did you mean {nearest}?")
        (name, kind, _), value = known.get(keyword_of(keyword), ("help", "", "")), _plain(value)
        if value is None or value is False:
            continue
        if not kind:
            if value is not True:
                raise WrongType(f"{keyword} takes True or False, not {value!r}")
            words.append(f"--{name}")
            continue
        if _PATH.fullmatch(kind) and not isinstance(value, (str, bytes, os.PathLike)):
            raise WrongType(f"{keyword} takes a path, not {value!r}")
        if isinstance(value, Mapping):
            values = [f"{key}={_spelled(keyword, item)}" for key, item in value.items()]
        else:
            items = value if name in _REPEATED and _is_list(value) else [value]
            values = [_spelled(keyword, item) for item in items]
        words += [word for item in values for word in (f"--{name}", item)]
    return words


def _serialised(model: object) -> bytes | None:
    """A ModelProto, or the dict of a config.json, as its file would be."""
    if isinstance(model, Mapping) and not isinstance(model, Record):
        return json.dumps(dict(model), default=str).encode()
    if not hasattr(model, "SerializeToString"):
        return None
    try:
        return model.SerializeToString()
    except Exception as error:  # Each of protobuf's versions has another class for it.
        raise BadInput(
            f"the ModelProto cannot be serialised: {error}\n  fix: if it has over 2 GB, save it with "
            "onnx.save(model, path, save_as_external_data=True), and pass the path"
        ) from error


def call(kind: type[AnswerType], command: str, arguments: Sequence[Model], options: Mapping[str, Any]) -> AnswerType:
    names = _MODEL_NAMES.get(command, ["model"])
    words = [command]
    models: list[bytes | None] = [None, None]
    for index, argument in enumerate(arguments):
        if isinstance(argument, (str, os.PathLike)):
            path = os.fsdecode(argument)
            words.append(f"./{path}" if path.startswith("-") else path)
        elif index < len(names) and (serialised := _serialised(argument)) is not None:
            words.append(names[index])
            models[index] = serialised
        else:
            wanted = "a path or an onnx.ModelProto" if index < len(names) else "a path"
            raise WrongType(f"{command} takes {wanted}, not {type(argument).__name__}")
    words += option_words(command, options)
    status, text, document, message, page = _core.invoke([os.fsencode(w) for w in words], models[0], models[1], True)
    if status == _INTERRUPTED:
        raise KeyboardInterrupt
    answer = kind(json.loads(document or "{}", object_hook=Record))
    answer.text, answer._page = text, page
    if status in (_ANSWERED, _INCOMPLETE):
        return answer
    error = {_UNMET: Unmet, _BAD_INPUT: BadInput}.get(status, Error)(in_python(message, words))
    error.answer = answer or None
    raise error
