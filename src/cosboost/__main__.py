"""The `cosboost` program: the command line, in a process that is set up to start and end quickly."""

import gc

from cosboost.cli.main import main

GC_THRESHOLD = 1_000_000  # new objects between collections; Python's own is 2,000 at most


def program() -> None:
    """Imports make a million objects that last. Searching them for garbage would take a third of a short command."""
    gc.set_threshold(GC_THRESHOLD)
    try:
        main()
    finally:
        gc.freeze()  # Python would search them all again as it exits.


if __name__ == "__main__":
    program()
