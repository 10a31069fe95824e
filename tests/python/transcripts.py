"""Runs the console blocks of a page as a reader would, and writes their output back into it.

A Python block that starts with `# NAME.py` is saved under that name. With HEXFIT_WRITE_DOCS=1, pages are rewritten.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from support import BINARY

CONSOLE = re.compile(r"^```console\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def blocks(page, language):
    return re.findall(f"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def save_scripts(page, folder):
    for block in blocks(page, "python"):
        if name := re.match(r"# (\w+\.py)", block):
            (folder / name[1]).write_text(block)


def shell(command, folder, python=sys.executable):
    """What it prints. A refusal of hexfit's is output too, but any other failure is one of the test."""
    path = os.pathsep.join([str(BINARY.parent), str(Path(python).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "HEXFIT_PYTHON": python}
    call = ["bash", "-eo", "pipefail", "-c", command]
    done = subprocess.run(call, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    refused = done.returncode == 2 and done.stderr.startswith("error:")
    assert done.returncode == 0 or refused, f"{command} exited {done.returncode}:\n{done.stderr}"
    return done.stdout + (done.stderr if refused or "hexfit pack" in command else "")


def commands(page):
    """Each with the output that the page shows."""
    return [pair for block in blocks(page, "console") for pair in COMMAND.findall(block)]


def replayed(page, run):
    """The page's text, with `run(command)` as the output of each command."""
    text = CONSOLE.sub(
        lambda block: COMMAND.sub(lambda line: f"$ {line[1]}\n{run(line[1])}", block[0]), page.read_text()
    )
    if os.environ.get("HEXFIT_WRITE_DOCS"):
        page.write_text(text)
    return text
