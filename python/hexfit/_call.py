"""Turns Python arguments into the command line's words, and its result into an answer or an exception."""

import json
import os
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


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes))


def _spelled(value: Any) -> str:
    if _is_list(value):
        return ",".join(_spelled(item) for item in value)
    return os.fsdecode(value) if isinstance(value, (bytes, os.PathLike)) else str(value)


def option_words(options: Mapping[str, Any]) -> list[str]:
    """`vtcm=[2, 4]` is `--vtcm 2,4`, `dims={"n": 1}` is `--dim n=1`, and `require_fit=True` is `--require-fit`."""
    words = []
    for keyword, value in options.items():
        name = _RENAMED.get(keyword, keyword).replace("_", "-")
        if value is None or value is False:
            continue
        if value is True:
            words.append(f"--{name}")
            continue
        if isinstance(value, Mapping):
            values = [f"{key}={_spelled(item)}" for key, item in value.items()]
        else:
            values = [_spelled(item) for item in (value if name in _REPEATED and _is_list(value) else [value])]
        words += [word for item in values for word in ("-o" if name == "output" else f"--{name}", item)]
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
    status, text, document, message = _core.invoke([os.fsencode(w) for w in words + option_words(options)], serialised)
    if status == _INTERRUPTED:
        raise KeyboardInterrupt
    answer = kind(json.loads(document or "{}", object_hook=Record))
    answer.text = text.decode(errors="replace")
    if status in (_ANSWERED, _INCOMPLETE):
        return answer
    error = {_UNMET: Unmet, _BAD_INPUT: BadInput}.get(status, Error)(message)
    error.answer = answer or None
    raise error
