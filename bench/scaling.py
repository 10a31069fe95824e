"""How the time and memory of `hexfit plan`, with its forecast, grow with ten times the layers, the pixels or the width.

Usage: ./dev bench scaling [--runs 3] [WORD...]   (cases whose title holds one of the words)
"""

import argparse
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from generated import decoder, long_loop, parallel_branches, residual_cnn, unet, unrolled_lstm, wide_concat
from running import answered


@dataclass(frozen=True)
class Case:
    title: str
    make: Callable[..., Path]
    small: tuple[object, ...]
    large: tuple[object, ...]
    options: str = ""


CASES = (
    Case("70B decode at 32k, 8 to 80 layers", decoder, ("70B", 8), ("70B", 80), "--context 32768 --chunk 1"),
    Case("1B prefill of 128, 4 to 40 layers", decoder, ("1B", 4), ("1B", 40), "--context 2048 --chunk 128"),
    Case("Residual CNN at 256x256, 10 to 100 blocks", residual_cnn, (10, 256, 256), (100, 256, 256)),
    Case("Residual CNN, 256x256 to 640x1024", residual_cnn, (10, 256, 256), (10, 640, 1024)),
    Case("Residual CNN, 640x1024 to 2048x3200", residual_cnn, (10, 640, 1024), (10, 2048, 3200)),
    Case("U-Net, 256x256 to 640x1024", unet, (256, 256), (640, 1024)),
    Case("U-Net, 512x512 to 1280x2048", unet, (512, 512), (1280, 2048)),
    Case("Concat of 200 to 2,000 results", wide_concat, (200,), (2000,)),
    Case("Loop of 1,600 to 16,000 trips", long_loop, (1600,), (16000,)),
    Case("160 to 1,600 parallel branches", parallel_branches, (160,), (1600,)),
    Case("LSTM unrolled over 200 to 2,000 steps", unrolled_lstm, (200,), (2000,)),
)


def figures(model: Path, options: str, count: int) -> list[float]:
    runs = [answered("plan", model, *options.split()) for _ in range(count)]
    rows = [(run.wall, run.cpu, run.megabytes, run.answer["tasks"]) for run in runs]
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--runs", type=int, default=3, help="a figure is the median of this many")
    arguments = parser.parse_args()
    print(f"{'':42}" + "".join(f"{title:>22}" for title in ("seconds", "CPU seconds", "MB", "tasks")))
    # Each step has a new process, so that the memory of onnx, or of an earlier answer, is not counted as hexfit's.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for case in CASES:
            if not any(word in case.title for word in arguments.words or [""]):
                continue
            models = [fresh.submit(case.make, Path(folder), *size).result() for size in (case.small, case.large)]
            small, large = (fresh.submit(figures, model, case.options, arguments.runs).result() for model in models)
            cells = zip(small, large, (2, 2, 0, 0), strict=True)
            print(f"{case.title:42}" + "".join(f"{a:8.{n}f}{b:8.{n}f}{b / a:5.1f}x" for a, b, n in cells), flush=True)


if __name__ == "__main__":
    main()
