"""A file's bytes, decompressed, and their text."""

import codecs
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from io import BytesIO
from itertools import filterfalse
from mmap import ACCESS_READ, mmap
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np

from thinkgraph.table_io import errors
from thinkgraph.table_io.errors import TableError
from thinkgraph.table_io.messages import format_names, format_suggestion

_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd", ".zip", ".tar", ".tgz")
_DECOMPRESSORS = {
    rb"\x1f\x8b": "gzip",
    rb"BZh[1-9](1AY&SY|\x17rE8P)": "bz2",
    rb"\xfd7zXZ": "lzma",
    rb"\(\xb5/\xfd": "compression.zstd",
}
_MAX_COMPRESSION_LAYERS = 4
_MIN_MAPPED_BYTES = 2**24
_CHUNK_BYTES = 2**18
_AUXILIARY_MEMBER = re.compile(
    r"(^|/)(\.[^/]*$|__MACOSX/|(readme|licen[cs]e|index|meta)(\.[^/]*)?$)|\.(names|md|pdf)$", re.I
)
_NON_ASCII_LETTER = re.compile(
    rb"(?<=[A-Za-z\x80-\xff])[\x80-\xff]|[\x80-\xff](?=[A-Za-z\x80-\xff])"
)
_SHARED_SYMBOLS = {symbol.encode("cp1252") for symbol in "€…‘’“”–—\xa0©®°±²µ·"}
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_DEFAULT_ENCODINGS = [
    *["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"],
    "cp1252",
]
# With DOS and Macintosh code pages among the candidates, chardet misreads short Western text.
_REGIONAL_ENCODINGS = [
    *["cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258", "cp874"],
    *["iso8859-2", "iso8859-5", "iso8859-7", "iso8859-9", "koi8-r", "koi8-u"],
    *["cp932", "euc-jp", "gb18030", "big5", "cp949"],
]


@dataclass(frozen=True)
class Source:
    """The decompressed content of a file."""

    name: str
    """The name of the file or the archive's member, without a compression suffix."""
    data: bytes | mmap
    path: Path | None = None
    """The file whose content is `data`, if there is one."""

    @property
    def suffix(self) -> str:
        return Path(self.name).suffix.lower()

    @property
    def polars_input(self) -> Path | bytes:
        """The content in the form that polars reads without a copy."""
        return self.path if self.path and isinstance(self.data, mmap) else self.data[:]


def open_source(
    file: Path | IO[bytes], member: str | None = None, max_bytes: int | None = None
) -> Source:
    """Open a file, and decompress gzip, bz2, xz, zstd, zip and tar, as its first bytes show.

    Args:
        file: A path, or a binary stream such as standard input.
        member: The file to take from an archive that holds several.
        max_bytes: A limit on the size, in place of the default limits.

    Raises:
        TableError: The content is too large or damaged, or an archive has no single data file.
        OSError: The file cannot be read.
    """
    file_limit = max_bytes or errors.MAX_FILE_BYTES
    if isinstance(file, Path):
        _check_size(size := file.stat().st_size, file_limit)
        with file.open("rb") as stream:
            if size >= _MIN_MAPPED_BYTES:
                source = Source(file.name, mmap(stream.fileno(), 0, access=ACCESS_READ), file)
            else:
                # A pipe reports no size.
                data = stream.read() if size else _read_stream(stream, file_limit)
                source = Source(file.name, data, file)
    else:
        source = Source(str(getattr(file, "name", "input")), _read_stream(file, file_limit))
    for _ in range(_MAX_COMPRESSION_LAYERS):
        try:
            inner = _decompress_source(source, member, max_bytes or errors.MAX_UNPACKED_BYTES)
        except TableError, MemoryError:
            raise
        except Exception as error:  # Each decompressor has exception classes of its own.
            raise TableError(f"The compressed file is damaged: {error}.") from None
        if inner is None:
            return source
        source = inner
    raise TableError(f"The file is compressed more than {_MAX_COMPRESSION_LAYERS - 1} times.")


def _decompress_source(source: Source, member: str | None, max_bytes: int) -> Source | None:
    start = source.data[:512]
    for signature, module in _DECOMPRESSORS.items():
        if re.match(signature, start):
            name = Path(source.name).stem if source.suffix in _COMPRESSION_SUFFIXES else source.name
            with import_module(module).open(BytesIO(source.data)) as stream:
                return Source(name, _read_stream(stream, max_bytes))
    if start.startswith((b"7z\xbc\xaf", b"Rar!\x1a")):
        raise TableError("7z and RAR archives are not supported. Extract the file first.")
    if start[257:263] in (b"ustar\0", b"ustar ") and b"\0" in start[:100]:
        import tarfile

        with tarfile.open(fileobj=BytesIO(source.data)) as tar:
            names = [info.name for info in tar if info.isfile()]
            return _extract_member(names, member, tar.extractfile, max_bytes)
    if start.startswith(b"PK\x03\x04"):
        from zipfile import ZipFile, is_zipfile

        if source.suffix == ".zip" or is_zipfile(BytesIO(source.data)):
            with ZipFile(BytesIO(source.data)) as archive:
                names = [info.filename for info in archive.infolist() if not info.is_dir()]
                if {"[Content_Types].xml", "content.xml", "xl/workbook.xml"}.isdisjoint(names):
                    return _extract_member(names, member, archive.open, max_bytes)
    return None


def _extract_member(
    names: list[str],
    member: str | None,
    open_member: Callable[[str], IO[bytes] | None],
    max_bytes: int,
) -> Source:
    names = list(filterfalse(_AUXILIARY_MEMBER.search, names)) or names
    if len(names) != 1:
        by_base_name = {PurePosixPath(name).name: name for name in names}
        names = list(by_base_name if len(by_base_name) == len(names) else names)
        name = select_name(member, names, "file")
        names = [by_base_name.get(name, name) if names == list(by_base_name) else name]
    stream = open_member(names[0]) or BytesIO()
    return Source(PurePosixPath(names[0]).name, _read_stream(stream, max_bytes))


def select_name(requested: str | None, names: list[str], noun: str) -> str:
    """Select a sheet of a workbook, a table of a database or a file of an archive.

    Returns:
        The one of `names` that equals `requested` in any letter case, or else the only name.

    Raises:
        TableError: No name matches, or none was requested and there is not exactly one.
    """
    if not requested:
        if len(names) == 1:
            return names[0]
        advice = f'{format_names(names)}. Set "sheet" to one of them' if names else f"no {noun}"
        raise TableError(f"The file holds {advice}.")
    similar = (name for name in names if name.strip().casefold() == requested.strip().casefold())
    if name := requested if requested in names else next(similar, None):
        return name
    hint = format_suggestion(requested, names) or f" It has {format_names(names)}."
    raise TableError(f'There is no {noun} "{requested}" in the file.{hint}')


def _read_stream(stream: IO[bytes], max_bytes: int) -> bytes:
    buffer = BytesIO()
    while chunk := stream.read(4 * _CHUNK_BYTES):
        buffer.write(chunk)
        _check_size(buffer.tell(), max_bytes)
    return buffer.getvalue()


def _check_size(byte_count: int, max_bytes: int) -> None:
    if byte_count > max_bytes:
        limit = f"{max_bytes / 1e9:g} GB" if max_bytes % 2**20 else f"{max_bytes >> 20:,} MiB"
        raise TableError(f"The file's content is larger than the limit of {limit}.")


def detect_encoding(source: Source, requested: str | None, notes: list[str]) -> str:
    """Return the name of Python's codec for the text, and note it unless it is UTF-8.

    Raises:
        TableError: `requested` names no text encoding, or the content is binary.
    """
    try:
        encoding = codecs.lookup(requested or _guess_encoding(source.data)).name
        "a".encode(encoding)
    except TableError:
        raise
    except LookupError, ValueError:
        raise TableError(f'"encoding" must be one such as "cp1252", not "{requested}".') from None
    if encoding != "utf-8":
        advice = "" if requested else ' If its letters look wrong, set "encoding".'
        notes.append(f"The encoding is {encoding.replace('_', '-')}.{advice}")
    return encoding


def _guess_encoding(data: bytes | mmap) -> str:
    sample = data[:1000]
    # Many control bytes mean UTF-16, UTF-32 or no text, none of which can be sampled by lines.
    if len(_CONTROL_BYTE.findall(sample)) <= max(3, len(sample) / 20):
        sample = _CONTROL_BYTE.sub(b" ", _sample_non_ascii_lines(data))
    if not sample or sample.startswith(codecs.BOM_UTF8):
        return "utf-8"
    import chardet

    # Symbols such as "£", or one or two accented letters, are no evidence of a language.
    has_letters = len(set(_NON_ASCII_LETTER.findall(sample)) - _SHARED_SYMBOLS) > 2
    candidates = _DEFAULT_ENCODINGS + _REGIONAL_ENCODINGS * has_letters
    name = chardet.detect(
        sample, include_encodings=candidates, prefer_superset=True, compat_names=False
    )["encoding"]
    if name is None:
        raise TableError("The file is not text, and not in a supported binary format.")
    return name


def _sample_non_ascii_lines(data: bytes | mmap) -> bytes:
    """The detector reads a few megabytes a second, so it gets only lines that inform it."""
    if np.frombuffer(data, np.uint8).max(initial=0) < 128:
        return b""
    sample, start = b"", 0
    while start < len(data) and len(sample) < _CHUNK_BYTES // 8:
        # These bytes are in no multi-byte character, so a chunk may end at them.
        boundary = re.compile(rb'[\n\r ,"]').search(data, start + _CHUNK_BYTES // 8)
        end = boundary.end() if boundary else len(data)
        if not (chunk := data[start:end]).isascii():
            lines: Iterable[bytes] = filterfalse(bytes.isascii, chunk.splitlines(keepends=True))
            sample += b"".join(lines)
        start = end
    return sample


def decode_text(source: Source, encoding: str) -> str:
    """Return the text without a byte-order mark. Raise TableError at an undecodable line."""
    try:
        return codecs.decode(source.data[:], encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        decoded = source.data[: getattr(error, "start", 0)].decode(encoding, "ignore")
        raise TableError(
            f'Line {decoded.count("\n") + 1:,} is not valid {encoding}. Set "encoding".'
        ) from None
