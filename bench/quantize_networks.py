"""Exports the networks of the quantising benchmark with their real weights, and makes samples for them.

Usage: PYTHON bench/quantize_networks.py FOLDER NAME...

Each gives NAME.onnx and NAME.npz. That Python needs torch, transformers, timm, pillow and scikit-image, and espeak-ng
must be on the PATH. The weights are downloaded from Hugging Face.
"""

import importlib.util
import io
import re
import subprocess
import sys
import wave
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import torch
from PIL import Image

PHOTOGRAPHS = ["astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "motorcycle_left.png", "camera.png"]
PHOTOGRAPHS += ["coins.png", "hubble_deep_field.jpg", "brick.png", "grass.png", "ihc.png", "clock_motion.png"]
IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])

Samples = dict[str, Any]  # Each array has a leading axis for the samples.
Network = tuple[Any, Callable[..., Any], Samples]  # The module that holds the weights, and the call to export.


def photographs(crops: int, side: int, mean: list[float], deviation: list[float]) -> Any:
    """Seeded square crops of scikit-image's photographs. Those of one photograph are neighbours."""
    package = importlib.util.find_spec("skimage")
    assert package and package.origin, "scikit-image is not installed"
    random, images = np.random.default_rng(0), []
    for name in PHOTOGRAPHS:
        image = Image.open(Path(package.origin).parent / "data" / name).convert("RGB")
        for _ in range(crops):
            size = int(min(image.size) * random.uniform(0.7, 1))
            left, top = (int(random.integers(0, length - size + 1)) for length in image.size)
            images.append(np.asarray(image.crop((left, top, left + size, top + size)).resize((side, side))))
    return ((np.stack(images) / 255 - mean) / deviation).transpose(0, 3, 1, 2)[:, None].astype(np.float32)


def prose(count: int) -> list[str]:
    """Sentences of mixed lengths from the language reference that Python ships."""
    text = " ".join(" ".join(topics[name] for name in sorted(topics)).split())
    sentences = sorted(set(re.findall(r"(?<=\. )[A-Z][A-Za-z ,;-]{15,400}\.", text)))
    return [sentences[i] for i in np.random.default_rng(0).permutation(len(sentences))[:count]]


def speech(text: str, voice: str) -> Any:
    """At 16 kHz."""
    spoken = subprocess.run(["espeak-ng", "--stdout", "-v", voice, text], capture_output=True, check=True).stdout
    with wave.open(io.BytesIO(spoken)) as file:
        rate, sound = file.getframerate(), np.frombuffer(file.readframes(len(spoken)), np.int16) / 32768
    return np.interp(np.arange(0, len(sound), rate / 16000), np.arange(len(sound)), sound)


def minilm() -> Network:
    from transformers import AutoModel, AutoTokenizer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    # The default attention masks with -inf, and what the plain recipe makes of that does not compile at all.
    model = AutoModel.from_pretrained(name, attn_implementation="eager")
    tokens = AutoTokenizer.from_pretrained(name)(prose(32), padding="max_length", max_length=128, truncation=True)
    samples = {key: np.array(tokens[key], np.int64)[:, None] for key in ("input_ids", "attention_mask")}
    return model, lambda ids, mask: model(ids, mask).last_hidden_state, samples


def vit() -> Network:
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return model, lambda image: model(image).logits, {"image": photographs(2, 224, [0.5] * 3, [0.5] * 3)}


def resnet50() -> Network:
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return model, lambda image: model(image).logits, {"image": photographs(8, 224, *IMAGENET)}


def whisper() -> Network:
    from transformers import WhisperFeatureExtractor, WhisperModel

    model = WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    sentences, voices = prose(24), ["en-us", "en-gb", "en-us+f3"]
    sounds = [speech(" ".join(sentences[3 * i : 3 * i + 1 + i % 3]), voices[i // 3]) for i in range(8)]
    features = WhisperFeatureExtractor.from_pretrained("openai/whisper-tiny")(sounds, sampling_rate=16000)
    samples = {"features": np.array(features.input_features, np.float32)[:, None]}
    return model, lambda features: model(features).last_hidden_state, samples


def detector() -> Network:
    """A head of YOLO's form on ResNet-18: for each cell, a box in pixels and 1,000 scores, joined in one output.

    The scores are the pretrained classifier's, applied to each cell. The box's layer has seeded weights.
    """
    import timm

    model, side, stride = timm.create_model("resnet18.a1_in1k", pretrained=True), 320, 32
    torch.manual_seed(0)
    model.boxes, model.scores = torch.nn.Conv2d(512, 4, 1), torch.nn.Conv2d(512, 1000, 1)
    model.scores.weight.data, model.scores.bias.data = model.fc.weight.data[..., None, None], model.fc.bias.data
    steps = torch.arange(side // stride) + 0.5
    centres = torch.stack(torch.meshgrid(steps, steps, indexing="xy")).reshape(1, 2, -1)

    def detect(image: Any) -> Any:
        features = model.forward_features(image)
        before, after = (4 * model.boxes(features).sigmoid()).flatten(2).chunk(2, 1)
        boxes = torch.cat([centres - before, centres + after], 1) * stride
        return torch.cat([boxes, model.scores(features).flatten(2).sigmoid()], 1)

    return model, detect, {"image": photographs(8, side, *IMAGENET)}


class Exported(torch.nn.Module):
    def __init__(self, model: Any, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *inputs: Any) -> Any:
        return self.call(*inputs)


def main(folder: Path, names: list[str]) -> None:
    networks = {build.__name__: build for build in (minilm, vit, resnet50, whisper, detector)}
    for name in names:
        model, call, samples = networks[name]()
        first = tuple(torch.from_numpy(array[0]) for array in samples.values())
        ports = {"input_names": list(samples), "output_names": ["output"]}
        with torch.no_grad():
            module = Exported(model, call).eval()
            torch.onnx.export(module, first, folder / f"{name}.onnx", opset_version=17, dynamo=False, **ports)
        np.savez(folder / f"{name}.npz", **samples)


main(Path(sys.argv[1]), sys.argv[2:])  # Unguarded, or `./dev bench` would take this for a benchmark.
