"""The `hexfit` command."""

import os
import sys

from hexfit import _core


def main() -> int:
    os.environ.setdefault("HEXFIT_PYTHON", sys.executable)  # Where `compare --compile` looks first.
    return _core.main([os.fsencode(word) for word in sys.argv])


if __name__ == "__main__":
    sys.exit(main())
