"""Whether a time ever rises with more VTCM or a smaller input, for the forecast and for our own plan.

Usage: ./dev bench monotonic [NETWORK...]
"""

import json
import sys
import tempfile
from collections.abc import Callable
from itertools import combinations, product
from pathlib import Path

import generated
from running import hexfit

BUDGETS = (2, 3, 4, 6, 8)
ALLOWED = 1.1

Words = list[object]
Case = tuple[int, int]  # A size and a budget.


def decoder(folder: Path, chunk: int, context: int) -> Words:
    config = {"model_type": "llama", "hidden_size": 1024, "intermediate_size": 3072, "num_hidden_layers": 2}
    config |= {"num_attention_heads": 16, "num_key_value_heads": 4, "vocab_size": 4096}
    (folder / "config.json").write_text(json.dumps(config))
    return [folder / "config.json", "--chunk", chunk, "--context", context, "--precision", "w8a16"]


NETWORKS: dict[str, tuple[tuple[int, ...], Callable[[Path, int], Words]]] = {
    "unet": ((128, 160, 208, 256, 304, 384, 448, 512), lambda folder, side: [generated.unet(folder, side, side)]),
    "residual": (
        (56, 90, 112, 150, 200, 224, 270, 360),
        lambda folder, side: [generated.residual_cnn(folder, 4, side, side)],
    ),
    "inverted": (
        (56, 90, 112, 150, 200, 224, 270, 360),
        lambda folder, side: [generated.inverted_cnn(folder, 4, side), "--precision", "w8a8"],
    ),
    "encoder": (
        (64, 128, 196, 197, 256, 257, 384, 577, 1024),
        lambda folder, tokens: [generated.encoder(folder, 2, tokens)],
    ),
    "decode": ((256, 500, 512, 1024, 1500, 2048, 4096, 8192), lambda folder, context: decoder(folder, 1, context)),
    "prefill": ((8, 16, 32, 50, 64, 100, 128, 256), lambda folder, chunk: decoder(folder, chunk, 1024)),
}


def rises(times: dict[Case, float]) -> list[tuple[float, Case, Case]]:
    """For every two cases that differ in one thing: the easier one's time over the harder one's, and the two."""
    pairs = []
    for first, second in combinations(sorted(times), 2):
        if first[0] == second[0]:
            pairs.append((second, first))
        elif first[1] == second[1]:
            pairs.append((first, second))
    return sorted(((times[easy] / times[hard], easy, hard) for easy, hard in pairs), reverse=True)


def main() -> None:
    print("| network | cases | whose time | pairs | over 10% | largest rise | (size, MiB) against |")
    print("| --- | --: | --- | --: | --: | --: | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or NETWORKS:
            sizes, words = NETWORKS[name]
            answers = {
                (size, budget): hexfit("plan", *words(Path(folder), size), "--vtcm", budget)
                for size, budget in product(sizes, BUDGETS)
            }
            for whose in ("forecast", "plan"):
                found = rises({case: one.get(whose, one)["latency_ms"]["expected"] for case, one in answers.items()})
                most, easy, hard = found[0]
                over = sum(rise > ALLOWED for rise, _, _ in found)
                print(
                    f"| {name} | {len(answers)} | {whose} | {len(found)} | {over} | {most - 1:+.1%} | {easy}, {hard} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
