"""Runs fuzzers for a number of CPU seconds each. Usage: ./dev fuzz [NAME [SECONDS]]

Corpora grow in build/sanitize/corpus/, and a failing input and the log are left in build/sanitize/findings/.
"""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

from seeds import LONGEST, write_seeds
from support import ROOT

BUILD = ROOT / "build" / "sanitize"
COMMITTED = ROOT / "tests" / "fuzz" / "corpus"
# Under the sanitizers, importing a loop of the most trips that hexfit allows takes ten seconds.
LIMITS = ["-timeout=30", "-rss_limit_mb=2048", f"-max_len={LONGEST}"]
REPORTING = ["-print_funcs=0", "-print_final_stats=1"]


def cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def fuzz(name: str, seconds: float) -> bool:
    corpus, findings = BUILD / "corpus" / name, BUILD / "findings"
    for folder in (corpus, findings):
        folder.mkdir(parents=True, exist_ok=True)
    # Leaks are still looked for at the end; looking after each input is slow.
    options = [*LIMITS, *REPORTING, "-reload=0", "-detect_leaks=0", f"-artifact_prefix={findings}/{name}-"]
    command = [BUILD / "tests" / "fuzz" / "fuzz", f"--{name}", *options, corpus, COMMITTED / name]
    log = findings / f"{name}.log"
    used = 0.0
    with log.open("w") as output, subprocess.Popen(command, cwd=corpus, stderr=output) as process:
        # libFuzzer's own limit is on the clock, which says little on a busy machine.
        while process.poll() is None and (used := cpu_seconds(process)) < seconds:
            time.sleep(0.5)
        process.send_signal(signal.SIGUSR1)
    text = log.read_text(errors="replace")
    if process.returncode != 0:
        print(text[-6000:], f"{name}: FAILED; the whole report is in {log}", sep="\n")
        return False
    runs = re.findall(r"number_of_executed_units: (\d+)", text)[-1]
    edges = re.findall(r" cov: (\d+)", text)[-1]
    print(f"{name}: clean for {used:.0f} CPU seconds, {int(runs):,} executions, {int(edges):,} edges", flush=True)
    return True


def main(arguments: list[str]) -> int:
    known = sorted(folder.name for folder in COMMITTED.iterdir())
    if arguments and arguments[0] not in known:
        sys.exit(f"there is no such fuzzer; there are: {' '.join(known)}")
    if not (BUILD / "corpus").exists():
        print("making seeds; this takes a minute, once", flush=True)
        write_seeds(BUILD / "corpus")
    results = [fuzz(name, float(arguments[1]) if arguments[1:] else 600) for name in arguments[:1] or known]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
