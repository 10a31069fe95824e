"""Exports the tutorial's two architectures, tiny and with random weights. Needs `pip install optimum-onnx`."""

import shutil
import tempfile
from pathlib import Path

import torch
import transformers
from optimum.exporters.onnx import main_export

SIZES = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4}


def export(name, model, task):
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        main_export(folder, f"{folder}/onnx", task=task, library_name="transformers")
        shutil.copy(f"{folder}/onnx/model.onnx", Path(__file__).with_name(f"{name}.onnx"))


torch.manual_seed(0)
export(
    "minilm",
    transformers.BertModel(transformers.BertConfig(**SIZES, max_position_embeddings=128)),
    "feature-extraction",
)
llama = transformers.LlamaConfig(**SIZES | {"num_hidden_layers": 2}, num_key_value_heads=2, initializer_range=0.3)
export("smollm2", transformers.LlamaForCausalLM(llama), "text-generation-with-past")
