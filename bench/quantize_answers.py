"""Whether networks with real weights keep their answers through `optimize --calibration`, and compile whole.

Usage: ./dev bench quantize_answers FOLDER

The folder holds minilm, resnet50 and detector from bench/quantize_networks.py, and HEXFIT_PYTHON has onnxruntime-qnn.
Every figure is against the exported model, on the samples that did not set the scales.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from quantize import outputs, plain_recipe, samples_of
from running import answered, measure

CHIPS = ["sm8650", "qcs6490"]
DETECTIONS = 10


def sentences(expected: Any, actual: Any, masks: Any) -> str:
    """An embedding is the mean of a sentence's own tokens."""
    a, b = ((tokens * masks[..., None]).sum(-2)[:, 0] for tokens in (expected, actual))
    cosines = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    return f"the least cosine of {len(cosines)} embeddings is {cosines.min():.3f}"


def classes(expected: Any, actual: Any, _: Any) -> str:
    best = expected.argmax(-1)[..., None]
    ranks = (actual > np.take_along_axis(actual, best, -1)).sum(-1)
    return f"the float model's class is first for {(ranks == 0).sum()} of {ranks.size}, and in the first five for {(ranks < 5).sum()}"


def detections(expected: Any, actual: Any, _: Any) -> str:
    """Of each image, the cells in which the float model has its highest scores."""
    cells = np.argsort(-expected[:, :, 4:].max(2), -1)[:, :, None, :DETECTIONS]
    a, b = (np.take_along_axis(output, cells, -1)[:, 0].transpose(1, 0, 2) for output in (expected, actual))
    common = np.prod(np.clip(np.minimum(a[2:4], b[2:4]) - np.maximum(a[:2], b[:2]), 0, None), 0)
    overlap = common / (np.prod(a[2:4] - a[:2], 0) + np.prod(b[2:4] - b[:2], 0) - common)
    best = a[4:].argmax(0)[None]
    error = np.abs(np.take_along_axis(a[4:] - b[4:], best, 0))
    return (
        f"{overlap.size} detections have a mean IoU of {overlap.mean():.3f} (least {overlap.min():.2f}), "
        f"and their scores a mean error of {error.mean():.3f}"
    )


CASES: list[tuple[str, str, Callable[[Any, Any, Any], str]]] = [
    ("minilm", "w8a16", sentences),
    ("resnet50", "w8a8", classes),
    ("detector", "w8a8", detections),
]


def main(folder: Path) -> None:
    print("| network | route | compiles | answers |\n| --- | --- | --- | --- |")
    for network, precision, judge in CASES:
        model, result = folder / f"{network}.onnx", folder / "answers.onnx"
        samples = samples_of(model, held_back=True)
        expected, masks = outputs(model, samples), np.array([sample.get("attention_mask") for sample in samples])
        plain_recipe(model, result, precision)
        print(f"| {network}, {precision} | plain | | {judge(expected, outputs(result, samples), masks)} |", flush=True)
        for chip in CHIPS:
            target, asked = ["--target", chip, "--effort", "quick"], ["--precision", precision]
            answered("optimize", model, *target, *asked, "--calibration", model.with_suffix(".npz"), "-o", result)
            status = measure("compare", result, *target, "--compile").answer["vendor"]["status"]
            answers = judge(expected, outputs(result, samples), masks)
            print(f"| {network}, {precision} | ours for {chip} | {status} | {answers} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1])) if sys.argv[1:] else print(__doc__)
