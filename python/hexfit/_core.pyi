version: str

def invoke(words: list[bytes], model: bytes | None) -> tuple[int, bytes, str, str]:
    """The exit code, the text, the JSON and the error."""

def options(command: str) -> dict[str, str]: ...
def stop_calls() -> None: ...
def forget_calls() -> None: ...
def main(argv: list[bytes]) -> int: ...
def pack(
    lower: list[int],
    upper: list[int],
    size: list[int],
    alignment: list[int],
    capacity: int | None,
    minimize: bool,
    timeout: float | None,
) -> tuple[bool, bool, list[int], list[int]]:
    """Whether it is packed, whether it is proven impossible, the offsets, and buffers that cannot fit together."""
