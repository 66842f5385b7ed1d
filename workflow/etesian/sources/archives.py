"""Zip archives, unpacked once."""

import os
import zipfile
from pathlib import Path

from etesian.errors import StudyError
from etesian.planning.states import size_of, state_of
from etesian.support.atomic import atomically, remove


def is_zip(path: str) -> bool:
    if os.path.isdir(path):
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"PK\x03\x04"


def members_of(path: str, folder: Path) -> list[str]:
    """The file itself, or all that it holds, unpacked below `folder`."""
    if not is_zip(path):
        return [path]
    target = folder / state_of(path)[:16]
    try:
        with zipfile.ZipFile(path) as archive:
            packed = sum(member.file_size for member in archive.infolist())
            if target.exists() and size_of(target) != packed:
                remove(target)
            if not target.exists():
                with atomically(target) as scratch:
                    archive.extractall(scratch)
    except zipfile.BadZipFile as error:
        raise StudyError(f"{path} is a damaged zip archive ({error}); download it again") from None
    return sorted(str(member) for member in target.rglob("[!.]*") if member.is_file())
