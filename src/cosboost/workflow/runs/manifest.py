"""cosboost replaces only what cosboost wrote. A hidden manifest beside the files says which those are."""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from cosboost._utils.files import atomic_write
from cosboost.errors import InputError
from cosboost.workflow.project import file_hash


@dataclass(frozen=True)
class Manifest:
    """The files of one result in `folder`, by relative path and digest. A file that was edited is the user's."""

    folder: Path
    result: str  # names the manifest, so that several results can share a folder

    @property
    def path(self) -> Path:
        return self.folder / f".{self.result}.cosboost"

    def own_files(self, unlisted: Iterable[str] = ()) -> set[str]:
        """The files that are as cosboost wrote them. Without a manifest, those of `unlisted` that exist."""
        try:
            listed = json.loads(self.path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return {name for name in unlisted if (self.folder / name).is_file()}
        except ValueError:
            raise InputError(f"{self.path} is damaged. Delete it.") from None
        paths = {name: self.folder / name for name in filter(stays_inside, listed)}
        return {name for name, path in paths.items() if path.is_file() and file_hash(path) in listed[name]}

    def refuse_others(self, names: Iterable[str], own: Collection[str]) -> None:
        """Stop if writing these files would cost anything but the `own` ones."""
        for name in names:
            path = self.folder / name
            lost = ([] if path.is_symlink() else files_in(path)) or [path]
            lost += [self.folder / parent for parent in Path(name).parents if not (self.folder / parent).is_dir()]
            for file in filter(os.path.lexists, lost):
                if file.relative_to(self.folder).as_posix() not in own:
                    raise InputError(
                        f"{file} is not from a {self.result}, or was changed since, and would be lost. "
                        "Move it, or choose another folder."
                    )

    def replace(self, draft: Path, own: Collection[str], marker: str | None = None) -> None:
        """Put the files in `draft` in the place of the `own` ones, and leave all others.

        `marker` is the file that shows the result to be whole. It is removed first and arrives last.
        """
        new = {file.relative_to(draft).as_posix(): [file_hash(file)] for file in files_in(draft)}
        self.refuse_others(new, own)
        # Both results are listed while the files move, so that the next run can replace whatever a kill leaves.
        self._save(new | {name: [file_hash(self.folder / name), *new.get(name, [])] for name in own})
        for name in sorted(own, key=lambda name: name != marker):
            if name == marker or name not in new:
                self._remove(name)
        for name in sorted(new, key=lambda name: name == marker):
            with atomic_write(self.folder / name) as moved:
                shutil.move(draft / name, moved)  # A linked folder may be on another disk.
        self._save(new)

    @contextmanager
    def replacing(self, own: Collection[str]) -> Iterator[Path]:
        """A folder to write the new files in. They replace the `own` ones if the block succeeds."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=self.folder) as draft:
            yield Path(draft)
            self.replace(Path(draft), own)

    def _remove(self, name: str) -> None:
        (self.folder / name).unlink()
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # It holds other files, or it is a link.
                (self.folder / parent).rmdir()

    def _save(self, files: dict[str, list[str]]) -> None:
        with atomic_write(self.path) as draft:
            draft.write_text(json.dumps(files, indent=1, sort_keys=True) + "\n")


def stays_inside(name: str) -> bool:
    """A list of files may come with a folder from elsewhere, and must not reach beyond it."""
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
