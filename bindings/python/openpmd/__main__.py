"""The `openpmd` command."""

import signal
import sys

from ._native import run_command


def main() -> int:
    """Runs the command with the arguments of this process, and gives its exit status."""
    # Python's own handler would wait for the command to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(["openpmd", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
