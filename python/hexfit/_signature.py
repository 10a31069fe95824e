"""Shows a function's keywords to `help()`, `inspect.signature` and the completion of notebooks."""

import inspect
import typing
from collections.abc import Callable
from typing import Any, TypeVar

from hexfit._spelling import Option, options_of

Function = TypeVar("Function", bound=Callable[..., Any])
_IN_PYTHON = {
    "; repeatable": "; one or a list",
    "Exit 1": "Raise Unmet",
    "exit 1": "raise Unmet",
    "then the PATH": "then this one",
    " --": " ",
}


def with_keywords(function: Function) -> Function:
    """Spells out its `**options: Unpack[Options]`, which only type checkers read, as keyword-only parameters.

    The function itself still collects them, so that an unknown one is a BadInput that suggests the nearest.
    """
    signature = inspect.signature(function)
    *parameters, collected = signature.parameters.values()
    (declared,) = typing.get_args(collected.annotation)
    for name, kind in declared.__annotations__.items():
        default = False if kind is bool else None
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind))
    function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    del function.__annotations__[collected.name]
    function.__annotations__.update(declared.__annotations__)

    options = options_of(function.__name__)
    rows = [f"    {name}: {_meaning(options[name])}" for name in declared.__annotations__ if name in options]
    function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", "Keyword Args:", *rows])
    return function


def _meaning(option: Option) -> str:
    """Its row of the command line's help. `in_python` is not used, as compiling its patterns would slow the import."""
    text = option.help
    if "|" in option.value and "." not in option.value:
        text = f"One of {option.value.replace('|', ', ')}. {text}"
    if "=" in option.value:
        text = f"{text.removesuffix('; repeatable')}; a dict, by {option.value.partition('=')[0].lower()}"
    for old, new in _IN_PYTHON.items():
        text = text.replace(old, new)
    return text
