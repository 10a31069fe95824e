"""Models of any size for the scaling benchmark. Their weights are absent, so the files stay small."""

import json
from pathlib import Path

from running import ROOT

# Hidden size, MLP size, heads and KV heads.
WIDTHS = {"70B": (8192, 28672, 64, 8), "1B": (2048, 8192, 32, 8)}


def decoder(folder: Path, width: str, layers: int) -> Path:
    keys = ("hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads")
    config = {"model_type": "llama", "num_hidden_layers": layers, "vocab_size": 128256}
    path = folder / f"decoder-{width}-{layers}.json"
    path.write_text(json.dumps(config | dict(zip(keys, WIDTHS[width], strict=True))))
    return path


def unet(folder: Path, height: int, width: int) -> Path:
    import onnx

    model = onnx.load(ROOT / "examples" / "unet_512.onnx", load_external_data=False)
    del model.graph.value_info[:]
    for port in (*model.graph.input, *model.graph.output):
        dims = port.type.tensor_type.shape.dim
        dims[2].dim_value, dims[3].dim_value = height, width
    path = folder / f"unet-{height}x{width}.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def residual_cnn(folder: Path, blocks: int, height: int, width: int) -> Path:
    """Bottlenecks of 128, 32 and 128 channels."""
    from onnx import TensorProto, helper

    nodes, weights = [], []

    def conv(source: str, name: str, dims: list[int]) -> str:
        weight = TensorProto(name=f"{name}.weight", data_type=TensorProto.FLOAT, dims=dims)
        weight.data_location = TensorProto.EXTERNAL
        weight.external_data.add(key="location", value=weight.name)
        weights.append(weight)
        nodes.append(helper.make_node("Conv", [source, weight.name], [f"{name}.sum"], pads=[dims[2] // 2] * 4))
        nodes.append(helper.make_node("Relu", [f"{name}.sum"], [name]))
        return name

    x = conv("image", "stem", [128, 3, 3, 3])
    for block in range(blocks):
        y = x
        for part, dims in enumerate(([32, 128, 1, 1], [32, 32, 3, 3], [128, 32, 1, 1])):
            y = conv(y, f"{block}.{part}", dims)
        nodes.append(helper.make_node("Add", [x, y], [f"{block}.out"]))
        x = f"{block}.out"
    ports = [("image", 3), (conv(x, "head", [8, 128, 1, 1]), 8)]
    image, result = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, c, height, width]) for name, c in ports)
    graph = helper.make_graph(nodes, "residual", [image], [result], weights)
    path = folder / f"residual-{blocks}-{height}x{width}.onnx"
    path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)]).SerializeToString())
    return path
