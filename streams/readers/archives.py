"""Lists the files in a directory or a zip archive."""

import lzma
import os
import zipfile
import zlib
from pathlib import Path, PurePath
from typing import IO

from streams.readers.errors import UnreadableFileError, create_corruption_error
from streams.readers.files import LogFile
from streams.readers.limits import check_compression_ratio


def list_contained_files(path: Path, encoding: str | None = None) -> list[LogFile] | None:
    """Return the non-hidden files in the directory or zip archive `path`, sorted by name.

    Return None if `path` is neither, or is a spreadsheet workbook, which is also a zip archive.
    """
    if path.is_dir():
        files: list[LogFile] = []
        for child_path in sorted(path.rglob("*")):
            if child_path.is_file() and not _is_hidden(child_path.relative_to(path)):
                files += list_contained_files(child_path, encoding) or [
                    LogFile(child_path, encoding)
                ]
        return files
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return None
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise create_corruption_error(str(path), error) from None
    check_compression_ratio(
        str(path), path.stat().st_size, sum(member.file_size for member in archive.filelist)
    )
    if "xl/workbook.xml" in archive.NameToInfo or path.suffix == ".ods":
        return None
    return [
        ZipMemberFile(archive, member, encoding)
        for member in sorted(archive.infolist(), key=lambda member: member.filename)
        if not member.is_dir() and not _is_hidden(PurePath(member.filename))
    ]


def _is_hidden(relative_path: PurePath) -> bool:
    return any(part.startswith(".") for part in relative_path.parts)


class ZipMemberFile(LogFile):
    """A member of a zip archive."""

    def __init__(
        self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, encoding: str | None = None
    ) -> None:
        super().__init__(Path(f"{archive.filename}/{member.filename}"), encoding)
        self._archive, self._member = archive, member
        self._stream: IO[bytes] | None = None

    def get_size(self) -> int:
        return self._member.file_size

    def find_related_file(self, relative_path: str) -> ZipMemberFile | None:
        name = PurePath(os.path.normpath(PurePath(self._member.filename).parent / relative_path))
        member = self._archive.NameToInfo.get(name.as_posix())
        return ZipMemberFile(self._archive, member, self.encoding) if member else None

    def read_range(self, offset: int, size: int) -> bytes:
        if offset >= self.get_size():
            return b""
        try:
            stream = self._stream or self._archive.open(self._member)
            self._stream = stream if offset + size < self.get_size() else None
            stream.seek(offset)
            return stream.read(size)
        except (RuntimeError, OSError, ValueError, lzma.LZMAError) as error:  # e.g. if encrypted
            raise UnreadableFileError(f"{self.name} cannot be extracted: {error}") from None
        except (EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise create_corruption_error(self.name, error) from None
