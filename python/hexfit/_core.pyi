version: str

def invoke(
    words: list[bytes], model: bytes | None, second_model: bytes | None, keeps_page: bool, /
) -> tuple[int, str, str, str, str]:
    """The exit code, the text, the JSON, the error and the page."""

def options(command: bytes, /) -> list[tuple[str, str, str]]:
    """Each option's name without dashes, what help calls its value (nothing for a flag), and its help."""

def stop_calls() -> None: ...
def forget_calls() -> None: ...
def main(argv: list[bytes], /) -> int: ...
def pack(
    buffers: list[tuple[int, int, int, int]], capacity: int | None, minimize: bool, timeout: float | None, /
) -> tuple[bool, bool, list[int], list[int]]:
    """Whether it is packed, whether it is proven impossible, the offsets, and buffers that cannot fit together.

    A buffer is its lower and upper time, its size and its alignment.
    """
