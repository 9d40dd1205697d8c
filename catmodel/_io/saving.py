"""Writing that never overwrites unasked, and that can be undone even after a kill.

The new files are written in a hidden staging folder. A journal lists them, the old files are moved
out, and the new ones in. One file, such as a manifest, leaves first and arrives last: no reader
takes a mixture for a whole, and the save has happened exactly when that file has arrived.
"""

import errno
import filecmp
import json
import logging
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from catmodel._errors import InputError
from catmodel._io.files import postponed_path, remedy, sync, sync_file, sync_folder, when_free

Content = bytes | Callable[[Path], None]

PREFIX = ".catmodel-partial-"
_SECONDS_FOR_MOVING = 10
_PRIVATE = 0o600
_log = logging.getLogger(__name__)


class Staging:
    """It lies in the folder that it serves, so on the same disk, where a rename is atomic."""

    def __init__(self, path: Path) -> None:
        self.path, self.home = path, path.parent
        self._incoming, self._outgoing = path / "incoming", path / "outgoing"
        self._journal, self._lock_file = path / "journal.json", path / "lock"
        self._last: Path | None = None

    def draft(self, destination: Path) -> Path:
        """Say where to write what is to become `destination`."""
        self._incoming.mkdir(exist_ok=True)
        return self._incoming / destination.relative_to(self.home)

    def put_in_place(self, last: Path, outdated: Iterable[Path] = ()) -> None:
        """Move every draft in, `last` last, and remove the `outdated` files."""
        names = sorted(self._drafts(Path()), key=lambda name: last.is_relative_to(self.home / name))
        for file in filter(Path.is_file, self._incoming.rglob("*")):
            when_free(partial(sync_file, file))
        for name in names:
            _keep_permissions(self.home / name, self._incoming / name)
        self._journal.write_text(json.dumps([name.as_posix() for name in names]))
        when_free(partial(sync_file, self._journal))
        sync_folder(self.path)
        self._last = names[-1]
        leaving = dict.fromkeys([*names[::-1], *(path.relative_to(self.home) for path in outdated)])
        for name in leaving:
            if len(leaving) > 1 and _exists(self.home / name):  # one file is replaced in one step
                _move(self.home / name, self._outgoing / name)
        for name in names:
            when_free(partial((self._incoming / name).replace, self.home / name))
        sync_folder(self.home)

    def is_in_place(self) -> bool:
        try:
            return self._last is not None and not _exists(self._incoming / self._last)
        except OSError:  # the earlier files are deleted only when it is certain
            return False

    def is_half_moved(self) -> bool:
        try:
            return not self.is_in_place() and any(self._files(self._outgoing))
        except OSError:
            return True

    def has_journal(self) -> bool:
        return self._journal.exists()

    def undo_and_empty(self) -> None:
        """Undo a save that has not happened. If this is cut short too, it can be run again."""
        names = self._listed()
        self._last = names[-1] if names else self._last
        has_happened = self._last is not None and not _exists(self._incoming / self._last)
        if names and not has_happened:
            for name in names:
                if not _exists(self._incoming / name) and _exists(self.home / name):
                    _move(self.home / name, self._incoming / name)
            for name in sorted(self._files(self._outgoing), key=lambda name: name == names[-1]):
                if not _exists(self.home / name):  # or someone has written it since
                    _move(self._outgoing / name, self.home / name)
        if has_happened:
            for folder in {name.parent for name in self._files(self._outgoing)} - {Path()}:
                with suppress(OSError):
                    (self.home / folder).rmdir()  # if it held outdated files alone
        else:
            self._last = None
        when_free(partial(self._journal.unlink, missing_ok=True))
        for entry in sorted(set(self.path.iterdir()) - {self._lock_file}):
            when_free(partial(_remove, entry))

    @contextmanager
    def locked(self, seconds: float, *, needed: bool) -> Iterator[None]:
        """The lock tells a running save from a killed one. The emptied folder goes with it."""
        lock = FileLock(self._lock_file, timeout=seconds)
        try:
            while not (lock.is_locked and self._lock_file.exists()):
                lock.release()  # another command was tidying this very folder away
                try:
                    self.path.mkdir(parents=True, exist_ok=True)
                except FileExistsError as error:
                    if not self._was_tidied_away(error):
                        raise
                try:
                    lock.acquire()
                except FileNotFoundError:
                    continue
                except (OSError, NotImplementedError) as error:  # as on some network drives
                    if self._was_tidied_away(error):
                        continue
                    if needed:
                        raise
                    break
            yield
        finally:
            with suppress(OSError):
                if lock.is_locked or not needed:
                    self._lock_file.unlink()
            with suppress(OSError):
                lock.release()
            with suppress(OSError):
                self.path.rmdir()

    def _was_tidied_away(self, error: Exception) -> bool:
        """Even with `exist_ok`, mkdir objects to a folder that goes just as it looks."""
        is_ours = isinstance(error, FileExistsError) and Path(error.filename).name == self.path.name
        return is_ours and not (self.path.is_file() or self.path.is_symlink())

    def _drafts(self, folder: Path) -> Iterator[Path]:
        """A folder that exists is filled file by file, so that it keeps all else."""
        for draft in sorted((self._incoming / folder).iterdir()):
            name, old = folder / draft.name, self.home / folder / draft.name
            if not old.is_dir() or old.is_symlink():
                yield name
            elif draft.is_dir():
                yield from self._drafts(name)
            else:
                raise IsADirectoryError(errno.EISDIR, f"{name} is a folder")

    def _listed(self) -> list[Path]:
        try:
            names = [Path(name) for name in json.loads(when_free(self._journal.read_bytes))]
        except (FileNotFoundError, ValueError, TypeError):
            return []  # nothing is moved until the journal is whole
        return [name for name in names if not name.anchor and ".." not in name.parts]

    @staticmethod
    def _files(folder: Path) -> list[Path]:
        return [path.relative_to(folder) for path in _files_in(folder)] if _exists(folder) else []


@contextmanager
def saving(
    home: Path, shown: Path, *, unchanged: str, changed: str, alone: bool = False
) -> Iterator[Staging]:
    """Give a staging folder in `home`. Whatever goes wrong in the block, `home` is left whole.

    An error then says `unchanged` or `changed`, in its message or in a note. A save that must be
    `alone` waits for any other of its kind.
    """
    tidy_up(home)
    staging = Staging(home / f"{PREFIX}{'folder' if alone else uuid.uuid4().hex[:8]}")
    try:
        with staging.locked(-1, needed=False):
            Staging(staging.path).undo_and_empty()  # the save that it waited for may be killed
            try:
                yield staging
            finally:
                with suppress(OSError):  # the next command tries again
                    _clean_up(staging)
    except BaseException as error:
        outcome = changed if staging.is_in_place() else unchanged
        if staging.is_half_moved():
            outcome = (
                f"The earlier files are kept in {staging.path}, and the next command that uses "
                f"{shown} puts them back."
            )
        if isinstance(error, OSError):
            raise InputError(f"{_unwritable(shown, error)} {outcome}") from error
        error.add_note(outcome)
        raise


def check_writable(path: Path, shown: Path) -> None:
    """Try whether `path` could be made, since permission bits do not bind on every disk."""
    try:
        home = next(folder for folder in path.parents if os.path.lexists(folder))
        tidy_up(home)
        staging = Staging(home / f"{PREFIX}{uuid.uuid4().hex[:8]}")
        with staging.locked(-1, needed=False):
            try:
                staging.draft(path).mkdir(parents=True)
            finally:
                _clean_up(staging)
    except OSError as error:
        raise InputError(_unwritable(shown, error)) from error


def _clean_up(staging: Staging) -> None:
    try:
        staging.undo_and_empty()
    except (KeyboardInterrupt, OSError) as error:
        staging.undo_and_empty()  # Ctrl-C may fall here too
        if isinstance(error.__context__, KeyboardInterrupt):  # rmtree can turn it into an OSError
            raise error.__context__ from None
        raise


def _unwritable(shown: Path, error: OSError) -> str:
    # Where a move failed, say which of a folder's many files it was.
    ends = [Path(end) for end in (error.filename, error.filename2) if error.filename2]
    which = "".join(f" ({end.name})" for end in ends if PREFIX not in str(end) and end != shown)
    return f"{shown} cannot be written: {error.strerror or error}{which}. {remedy(error)}."


def write_files(contents: Mapping[Path, Content], *, overwrite: bool) -> None:
    """Write files that belong together into one folder, each from bytes or by a function.

    The first is the one that readers look for. It is never there beside the others' old versions.
    """
    first = next(iter(contents))
    if any(part.startswith(PREFIX) for part in first.parts):  # drafts of a larger save
        for path, content in contents.items():
            _write(path, content)
        return
    if folder := next(filter(os.path.isdir, contents), None):
        raise InputError(f"{folder} is a folder. Give the name of a file.")
    clash = None
    with saving(
        first.parent, first, unchanged="Nothing was changed.", changed=f"{first} was written."
    ) as staging:
        for path, content in contents.items():
            _write(draft := staging.draft(path), content)
            if path.exists() and not overwrite and not _is_same(path, draft):
                clash = clash or path
        if not clash:
            staging.put_in_place(first)
    if clash:
        raise InputError(f"{clash} already exists. Choose another name, or pass --overwrite.")


def _is_same(path: Path, other: Path) -> bool:
    return when_free(lambda: filecmp.cmp(path, other, shallow=False))


def _write(path: Path, content: Content) -> None:
    if callable(content):
        content(path)
    else:
        path.write_bytes(content)


def privately(data: bytes) -> Content:
    """Have `write_files` leave the file to its owner alone."""

    def write(path: Path) -> None:
        make_private(path)
        path.write_bytes(data)

    return write


def replace_durably(path: Path, data: bytes, *, private: bool = False) -> None:
    """After a crash or a power cut, the file is the old one or the new one, whole."""
    draft = path.with_name(f".{path.name}.partial")
    try:
        if private:
            make_private(draft)
        with when_free(lambda: draft.open("wb")) as file:
            file.write(data)
            file.flush()
            sync(file.fileno())
        when_free(lambda: draft.replace(path))
    finally:
        with suppress(OSError):
            draft.unlink(missing_ok=True)
    with suppress(OSError):
        postponed_path(path).unlink(missing_ok=True)
    sync_folder(path.parent)


def tidy_up(folder: Path) -> None:
    """Undo and remove what killed saves have left in a folder. Call it before reading there."""
    with suppress(OSError):
        for path in list(folder.glob(f"{PREFIX}*")):
            # The first release kept a whole folder under this name, perhaps the only copy.
            if path.is_dir() and not path.is_symlink() and not (path / "old").exists():
                _tidy(Staging(path))


def _tidy(staging: Staging) -> None:
    was_moving = staging.has_journal()
    try:
        with staging.locked(_SECONDS_FOR_MOVING if was_moving else 0, needed=True):
            was_moving = staging.has_journal()
            staging.undo_and_empty()
    except Timeout:
        return
    except (OSError, NotImplementedError) as error:
        if was_moving and staging.is_half_moved():
            _log.warning(
                f"Warning: A save in {staging.home} was cut short, and cannot be undone "
                f"({error}). The earlier files are kept in {staging.path}."
            )
        return
    if was_moving:
        outcome = "The new files are all in place" if staging.is_in_place() else "It is now undone"
        _log.warning(f"A save in {staging.home} was cut short. {outcome}.")


def make_private(path: Path) -> None:
    """Leave a file to its owner alone. One that is not there yet is made so, and empty."""
    when_free(partial(path.touch, _PRIVATE))
    with suppress(OSError):  # the disk knows no permissions
        path.chmod(_PRIVATE)


def _keep_permissions(old: Path, new: Path) -> None:
    """A private draft stays private."""
    with suppress(OSError):  # there is no old file, or the disk knows no permissions
        is_ordinary = new.is_file() and stat.S_IMODE(new.stat().st_mode) != _PRIVATE
        if stat.S_ISREG((status := old.lstat()).st_mode) and is_ordinary:
            new.chmod(stat.S_IMODE(status.st_mode))
            if os.name == "posix":
                os.chown(new, -1, status.st_gid)


def _move(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    when_free(partial(source.rename, destination))


def _remove(path: Path) -> None:
    (shutil.rmtree if _is_folder(path) else Path.unlink)(path)


# os.path.lexists and Path.rglob take a refusal for absence, which would cost the earlier files.
def _exists(path: Path) -> bool:
    try:
        when_free(path.lstat)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def _is_folder(path: Path) -> bool:
    return stat.S_ISDIR(when_free(path.lstat).st_mode)


def _files_in(folder: Path) -> Iterator[Path]:
    for path in when_free(lambda: list(folder.iterdir())):
        yield from _files_in(path) if _is_folder(path) else [path]
