"""Plans damaged copies of real models. Each must get an answer or a clear error, within 2 GB and 10 seconds.

Usage: ./dev mutate [--sanitize] [OPTION...]. The copies that fail are left in build/mutants/.
"""

import argparse
import csv
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from support import BINARY, MODELS, REPLAY, ROOT, SANITIZED, SHARED

MOST_BYTES = 2_000_000_000
MOST_SECONDS = 10  # Of CPU time, on one thread.


@dataclass
class Source:
    path: Path
    options: list[str]


def real_models() -> list[Source]:
    """Those of ../shared with their dimensions, or without that folder the project's own."""
    sources = []
    for manifest in (SHARED / "models" / "manifest.csv", SHARED / "onnx_files" / "manifest.csv"):
        for row in csv.DictReader(manifest.read_text().splitlines() if manifest.exists() else []):
            options = [f"--dim={binding}" for binding in row["dim_bindings"].split(";") if binding]
            sources.append(Source(manifest.parent / row["file"], options))
    return sources or [Source(path, []) for path in sorted(MODELS.glob("*.onnx"))]


def damaged(path: Path, seed: int) -> bytes:
    """One in ten is cut short, one has random bytes, and eight still parse, so that the importer meets the damage."""
    rng = random.Random(seed)
    kind = rng.randrange(10)
    if kind > 1:
        return subprocess.run([REPLAY, "mutate", str(seed), path], capture_output=True, check=True).stdout
    content = bytearray(path.read_bytes())
    if kind == 0:
        return bytes(content[: rng.randrange(len(content))])
    for _ in range(rng.randint(1, 8)):
        content[rng.randrange(len(content))] = rng.randrange(256)
    return bytes(content)


def apply_caps() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if not SANITIZED:  # ASan reserves terabytes, and has a cap of its own.
        resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))


def outcome(path: Path, options: list[str]) -> int | str:
    """The exit code, or else what went wrong."""
    command = [BINARY, "plan", path, "--threads", "1", *options]
    settings = {"ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}:hard_rss_limit_mb={MOST_BYTES >> 20}"}
    try:
        done = subprocess.run(
            command, capture_output=True, preexec_fn=apply_caps, env=os.environ | settings, timeout=300, check=False
        )
    except subprocess.TimeoutExpired:
        return "it hangs"
    message = done.stderr.decode(errors="replace")
    answered = done.returncode in (0, 3) and done.stdout
    refused = done.returncode in (1, 2) and message.startswith("error: ") and "out of memory" not in message
    return done.returncode if answered or refused else f"exit {done.returncode}: {message[:2000].strip()}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first copy")
    parser.add_argument("--only", default="", help="a regular expression for the models' paths")
    parser.add_argument("--effort", default="normal")
    given = parser.parse_args()
    sources = [source for source in real_models() if re.search(given.only, str(source.path))]
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.onnx"
        for seed in range(given.first, given.first + given.count):
            source = sources[seed % len(sources)]
            path.write_bytes(damaged(source.path, seed))
            result = outcome(path, ["--effort", given.effort, *source.options])
            counts["failed" if isinstance(result, str) else f"exit {result}"] += 1
            if isinstance(result, str):
                kept = ROOT / "build" / "mutants" / f"{seed}-{source.path.name}"
                kept.parent.mkdir(exist_ok=True)
                kept.write_bytes(path.read_bytes())
                print(kept, *source.options, result, flush=True)
    print(f"{given.count} copies of {len(sources)} models:", ", ".join(f"{k}: {n}" for k, n in sorted(counts.items())))
    return int(counts["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
