"""Files as the system gives them: waiting for held ones, reading text, listing and syncing."""

import codecs
import errno
import json
import os
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import charset_normalizer

from catmodel import _limits
from catmodel._errors import InputError
from catmodel._words import grouped, listing

_T = TypeVar("_T")
PATIENCE_SECONDS = 5.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.005, 0.1
# What Excel, Notepad and labs' scripts write. The library's full list misreads short files.
_ENCODINGS = ["utf_16", "utf_16_le", "cp1252", "cp1251", "cp932", "gb18030", "cp949"]
_CHARACTERS_SEARCHED, _NAMES_SHOWN, _LONGEST_NAME_SHOWN = 1_000_000, 8, 30
# What spreadsheets and operating systems leave behind.
_LITTER = ("~$", ".~lock", "._", ".DS_Store", "Thumbs.db", "desktop.ini")
_MOST_NAMED_OF_A_KIND = 12


def when_free(action: Callable[[], _T]) -> _T:
    """Repeat a refused action. On Windows, virus scanners and indexers hold files for a moment."""
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, _FIRST_PAUSE
    while True:
        try:
            return action()
        except PermissionError as error:
            if time.monotonic() >= deadline or _is_forbidden(error):
                raise
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


def remedy(error: OSError) -> str:
    """Say what to do, as the start of a sentence."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "Free some space"
    if error.errno == errno.EROFS or (isinstance(error, PermissionError) and _is_forbidden(error)):
        return "Get permission to write there"
    if isinstance(error, PermissionError):  # Windows says the same for both causes
        return (
            "Close any program that has it open, such as Excel or a backup, or get permission to "
            "write there"
        )
    return "Check the path, and that nothing on it was moved or disconnected"


def _is_forbidden(error: PermissionError) -> bool:
    """Say whether the permissions of the file, or of its folder, explain it."""
    if not isinstance(error.filename, str | Path):
        return False
    path = Path(error.filename)
    paths = filter(os.path.exists, [path, path.parent])
    return not all(os.access(place, os.R_OK | os.W_OK) for place in paths)


@dataclass(frozen=True)
class GuessedEncoding:
    file: str
    encoding: str
    # The cells and values that another encoding would change, commonest first.
    names: tuple[str, ...]


class TextFile(NamedTuple):
    text: str
    guessed_encoding: GuessedEncoding | None


def encoding_warnings(
    guesses: Iterable[GuessedEncoding | None],
    remedy: str = "pass --encoding, as in --encoding cp1250",
) -> list[str]:
    """Give one for each encoding. No library can tell short files apart, but users can."""
    warnings = []
    for encoding, alike in grouped(filter(None, guesses), lambda guess: guess.encoding).items():
        files = listing(dict.fromkeys(guess.file for guess in alike))
        names = dict.fromkeys(repr(name) for guess in alike for name in guess.names)
        warnings.append(
            f"The encoding of {files} was guessed to be {encoding}, which gives "
            f"{listing(names, most=_NAMES_SHOWN)}. If that looks wrong, {remedy}."
        )
    return warnings


@contextmanager
def mentioning_guesses(guesses: Iterable[GuessedEncoding | None]) -> Iterator[None]:
    """A name that a refusal quotes may have been garbled. `guesses` is looked at only then."""
    try:
        yield
    except InputError as error:
        warnings = [] if str(error).isascii() else encoding_warnings(guesses)
        if not warnings:
            raise
        raise InputError("\n".join([str(error), *warnings])) from None


def read_text(path: Path) -> TextFile:
    return decode(read_bytes(path), path, None)


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > _limits.FILE_BYTES:
            raise InputError(
                f"{path} is larger than the limit of {_limits.FILE_BYTES // 10**6} MB. "
                "Split it by participant."
            )
        return when_free(path.read_bytes)
    except PermissionError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. Close any program that has it open, or get "
            "permission to read it."
        ) from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def decode(data: bytes, path: Path, encoding: str | None) -> TextFile:
    if not encoding:
        # Bytes are never valid UTF-8 by accident, however unlikely their text looks.
        with suppress(UnicodeDecodeError):
            return TextFile(data.decode("utf-8-sig"), None)
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Try utf-8 or cp1252.") from None
    candidates = [encoding] if encoding else _ENCODINGS
    match = charset_normalizer.from_bytes(data, cp_isolation=candidates, threshold=100).best()
    if match is None:
        raise InputError(f"{path} is not {encoding or 'readable'} text. Save it as UTF-8.")
    text = str(match)
    if encoding or match.encoding.startswith("utf"):
        return TextFile(text, None)
    return TextFile(text, GuessedEncoding(path.name, match.encoding, _names_beyond_ascii(text)))


def _names_beyond_ascii(text: str) -> tuple[str, ...]:
    first = next((match.start() for match in re.finditer(r"[^\0-\x7f]", text)), 0)
    start = max(first - _LONGEST_NAME_SHOWN // 2, 0)
    cells = re.split(r'[\t\r\n,;|"]', text[start : start + _CHARACTERS_SEARCHED])
    counts = Counter(cell.strip(" ") for cell in cells if not cell.isascii())
    return tuple(
        name if len(name) <= _LONGEST_NAME_SHOWN else name[:_LONGEST_NAME_SHOWN] + "…"
        for name, _ in counts.most_common()
    )


def entries_in(folder: Path, suffixes: Collection[str]) -> tuple[list[Path], list[Path]]:
    """Give the visible files with these suffixes, and all else that a person may have put there."""
    try:
        entries = [path for path in sorted(folder.iterdir()) if not path.name.startswith(_LITTER)]
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}. Check the path.") from error
    chosen, others = [], []
    for path in entries:
        has_suffix, is_hidden = path.suffix.lower() in suffixes, path.name.startswith(".")
        if has_suffix and not is_hidden and not path.is_dir():
            chosen.append(path)
        elif has_suffix or not is_hidden:
            others.append(path)
    return chosen, others


def names_of(paths: Iterable[Path], one_by_one: Collection[str], folder: Path) -> str:
    """Name them all. A great many of one kind are named together, unless its suffix is listed."""
    paths = sorted(paths)
    files = [path for path in paths if not path.is_dir()]
    kinds = Counter(path.suffix.lower() for path in files)
    many = [
        suffix
        for suffix, n_files in kinds.items()
        if n_files > _MOST_NAMED_OF_A_KIND and suffix and suffix not in one_by_one
    ]
    names = [
        *(path.relative_to(folder).as_posix() for path in files if path.suffix.lower() not in many),
        *(f"all {kinds[suffix]:,} {suffix} files" for suffix in many),
        *(f"{path.name}/" for path in paths if path.is_dir()),
    ]
    return listing(names, most=len(names))


if sys.platform == "win32":
    fcntl = None
else:
    import fcntl


def sync(descriptor: int) -> None:
    os.fsync(descriptor)
    # On macOS, fsync leaves the data in the drive's own cache.
    if command := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, command)
        except OSError as error:  # network drives do not know it, and say so in many ways
            if error.errno in (errno.EIO, errno.ENOSPC, errno.EDQUOT):
                raise


def sync_file(path: Path) -> None:
    """A network drive may report a full quota only now."""
    with path.open("r+b") as file:
        try:
            sync(file.fileno())
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                raise


def sync_folder(folder: Path) -> None:
    """Put a new file's name on the disk. Windows and some network drives cannot be asked to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)


def postponed_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.next")


def postpone(path: Path, data: bytes) -> None:
    """Keep a JSON file's new content beside it, for as long as another program holds the file.

    It is written under its final name, since a rename may be the very thing that is refused.
    """
    postponed_path(path).write_bytes(data)
    sync_file(postponed_path(path))
    sync_folder(path.parent)


def newest_version(path: Path) -> Path:
    """Give the file to read. Postponed content is put in place first, if it can be by now."""
    postponed = postponed_path(path)
    try:
        # A kill may have torn it, and someone may have edited the file since.
        json.loads(postponed.read_bytes())
        if path.stat().st_mtime > postponed.stat().st_mtime:
            return path
    except (OSError, ValueError, RecursionError):
        return path
    with suppress(OSError):
        postponed.replace(path)
    return postponed if postponed.exists() else path
