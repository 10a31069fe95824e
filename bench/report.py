"""How long the page of `plan --html` takes to open and to answer in headless Chromium, for plans of 100,000 tasks.

Usage: ./dev bench report [--runs 5] [WORD...]   (cases whose title holds one of the words)
It fails if a page takes 3 s or more to open.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from generated import decoder, long_loop, residual_cnn, unet
from running import ROOT, answered

sys.path.insert(0, str(ROOT / "tests" / "python"))
from browser import CHROMIUM, Browser

LIMIT_SECONDS = 3
CASES: tuple[tuple[str, Callable[[Path], Path], str], ...] = (
    ("U-Net, 512x512", lambda folder: unet(folder, 512, 512), ""),
    ("Residual CNN, 140 blocks", lambda folder: residual_cnn(folder, 140, 640, 1024), ""),
    ("70B decode at 80k", lambda folder: decoder(folder, "70B", 80), "--context 81920 --precision w4a16"),
    ("Loop of 16,000 trips", lambda folder: long_loop(folder, 16000), ""),
)


def browser_cpu(browser: Browser) -> float:
    """The seconds that all its processes have used."""
    return sum(process["cpuTime"] for process in browser.call_browser("SystemInfo.getProcessInfo")["processInfo"])


def seconds(action: Callable[..., object], argument: object) -> float:
    start = time.monotonic()
    action(argument)
    return time.monotonic() - start


def timings(page: Path) -> list[float]:
    """In a new browser, so that nothing is cached: opening, the CPU time of that, choosing a row, and zooming."""
    with Browser() as browser:
        browser.resize(1320, 900)
        time.sleep(2)  # The browser goes on starting after it has answered.
        before = browser_cpu(browser)
        opening = seconds(browser.open, page)
        cpu = browser_cpu(browser) - before
        clicks = [seconds(browser.click, selector) for selector in ("#layers tbody tr", "#zoom-in")]
        if browser.problems:
            sys.exit(f"the page logged {browser.problems[0]}")
        return [opening, cpu, *clicks]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--runs", type=int, default=5, help="a figure is the median of this many")
    arguments = parser.parse_args()
    if not CHROMIUM:
        sys.exit("this benchmark needs Chromium: apt-get install chromium")
    titles = ("tasks", "layers", "MB", "open, s", "its CPU, s", "choose, s", "zoom, s")
    print(f"{'':26}" + "".join(f"{title:>12}" for title in titles))
    slow = []
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "page.html"
        for title, make, options in CASES:
            if not any(word in title for word in arguments.words or [""]):
                continue
            call = ["plan", make(Path(folder)), "--target", "sm8650", "--effort", "quick", *options.split()]
            forecast = answered(*call, "--html", page).answer["forecast"]
            runs = [timings(page) for _ in range(arguments.runs)]
            medians = [statistics.median(column) for column in zip(*runs, strict=True)]
            size = f"{forecast['basis']['tasks']:12,}{len(forecast['time']['layers']):12,}{page.stat().st_size / 1e6:12.1f}"
            print(f"{title:26}{size}" + "".join(f"{median:12.2f}" for median in medians), flush=True)
            slow += [title] if medians[0] >= LIMIT_SECONDS else []
    if slow:
        sys.exit(f"too slow to open: {'; '.join(slow)}")


if __name__ == "__main__":
    main()
