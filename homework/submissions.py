"""Finding a student's code in a folder or a zip. Only that code is ever read, and only into memory."""

import functools
import io
import os
import zipfile
import zlib
from collections.abc import Callable, Collection
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from homework import Refused

LARGEST_CODE = 20_000_000  # bytes of Python source
LARGEST_INNER_ZIP = 200_000_000
CLUTTER = {"__MACOSX", "__pycache__", "site-packages", "build"}


class Entry(NamedTuple):
    size: int
    read: Callable[[], bytes]


Listing = dict[PurePosixPath, Entry]


def read_submission(submission: Path, task_files: Collection[str]) -> dict[str, bytes]:
    """The student's Python files, by their path in the project, such as cs285/objectives/returns.py."""
    try:
        listing = _list_folder(submission) if submission.is_dir() else _list_zip(submission)
        code = _find_code(listing, task_files)
        zips = [entry for path, entry in listing.items() if path.suffix == ".zip"]
        if not code and len(zips) == 1 and zips[0].size <= LARGEST_INNER_ZIP:  # as course sites wrap uploads
            code = _find_code(_list_zip(io.BytesIO(zips[0].read())), task_files)
        if not code:
            raise Refused("It holds no cs285 folder and none of the task files.")
        if sum(entry.size for entry in code.values()) > LARGEST_CODE:
            raise Refused(f"Its code is larger than the limit of {LARGEST_CODE // 10**6} MB.")
        return {path: entry.read() for path, entry in code.items()}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError) as error:
        raise Refused(f"It is not a readable zip or folder: {error}") from error


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in CLUTTER


def _list_folder(folder: Path) -> Listing:
    listing = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not _is_clutter(name)]
        for file in (Path(parent, name) for name in names if not _is_clutter(name)):
            if file.is_file() and not file.is_symlink():  # a link could point at the solution
                listing[PurePosixPath(file.relative_to(folder))] = Entry(file.stat().st_size, file.read_bytes)
    return listing


def _list_zip(file: Path | IO[bytes]) -> Listing:
    archive, listing = zipfile.ZipFile(file), {}
    for member in archive.infolist():
        path = PurePosixPath(member.filename.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts:
            raise Refused(f"Its entry {member.filename!r} points outside the zip.")
        if not member.is_dir() and not any(map(_is_clutter, path.parts)):
            listing[path] = Entry(member.file_size, functools.partial(_read_member, archive, member))
    return listing


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as file:
        return file.read(member.file_size)  # never more than it declares


def _find_code(listing: Listing, task_files: Collection[str]) -> dict[str, Entry]:
    # The package is known by its contents, since students rename it, zip its inside, or nest it.
    inside = [PurePosixPath(file).relative_to("cs285") for file in task_files]
    roots = {
        path.parents[len(file.parts) - 1]
        for path in listing
        for file in inside
        if path.parts[-len(file.parts) :] == file.parts
    }
    if roots:
        depth = min(len(root.parts) for root in roots)
        root, *rivals = sorted(root for root in roots if len(root.parts) == depth)
        if rivals:
            raise Refused(f"It holds more than one copy of the code: {root} and {rivals[0]}.")
        sources = (path for path in listing if path.suffix == ".py" and path.is_relative_to(root))
        return {f"cs285/{path.relative_to(root)}": listing[path] for path in sources}
    loose = {}
    for file in task_files:
        found = [path for path in listing if path.name == PurePosixPath(file).name]
        if len(found) > 1:
            raise Refused(f"It holds more than one copy of a file: {found[0]} and {found[1]}.")
        if found:
            loose[file] = listing[found[0]]
    return loose
