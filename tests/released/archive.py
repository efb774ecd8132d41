"""What the first release stored. make_archive.py describes the layout."""

import tarfile
from pathlib import Path


def unpack(destination: Path) -> Path:
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(destination, filter="data")
    return destination
