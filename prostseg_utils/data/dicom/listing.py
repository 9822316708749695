"""Finding DICOM files in folders and zips, whatever their names. This does not import pydicom, which is slow to."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from prostseg_utils.data.files import LFS_POINTER, refuse_lfs_pointer
from prostseg_utils.data.limits import MOST_FILES, MOST_UNZIPPED_BYTES, check_limit

File = Path | zipfile.Path
PREAMBLE_BYTES = 128


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def walk(folder: Path) -> Iterator[list[Path]]:
    """The visible files of `folder` and of each folder under it, in order. Links are followed, once each."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        yield [Path(parent, name) for name in sorted(names) if not is_hidden(name)]


@contextmanager
def open_files(source: Path) -> Iterator[list[File]]:
    """The files of a folder or a zip, or the one file given. A zip's members are read in place, never by name."""
    if source.is_dir():
        files: list[File] = list(islice((file for files in walk(source) for file in files), MOST_FILES + 1))
        check_limit(source, len(files), MOST_FILES, "files")
        yield files
    elif source.suffix.lower() == ".zip":
        refuse_lfs_pointer(source, first_bytes(source))
        with zipfile.ZipFile(source) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            check_limit(source, len(members), MOST_FILES, "files")
            check_limit(source, sum(member.file_size for member in members), MOST_UNZIPPED_BYTES, "bytes unzipped")
            yield [zipfile.Path(archive, m.filename) for m in members if not is_hidden(Path(m.filename).name)]
    else:
        yield [source]


def first_bytes(file: File) -> bytes:
    with file.open("rb") as stream:
        return stream.read(PREAMBLE_BYTES + 4)


def may_be_dicom(file: File) -> bool:
    """By its first bytes. A file that is named as DICOM but holds no data counts, so that its loss is noticed."""
    if not file.is_file() or file.suffix.lower() == ".raw":
        return False
    start = first_bytes(file)
    if file.suffix.lower() in (".dcm", ".ima") and (start.startswith(LFS_POINTER) or not any(start[:PREAMBLE_BYTES])):
        return True
    # Old files have no preamble, and open with an element of group 8.
    return start[PREAMBLE_BYTES:] == b"DICM" or (start[:2] == b"\x08\x00" and start[3:4] == b"\x00")
