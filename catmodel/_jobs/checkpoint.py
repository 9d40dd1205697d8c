"""The file in which a long job keeps its results, and the fingerprint that tells whose they are.

SQLite makes each write whole or absent. A result is an .npz file in it, and loading runs no code.
"""

import ast
import dataclasses
import hashlib
import inspect
import io
import json
import linecache
import logging
import os
import pickle
import platform
import sqlite3
import sys
import sysconfig
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from functools import cache, cached_property, lru_cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from catmodel._errors import InputError

_APPLICATION_ID = int.from_bytes(b"catm")
_COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "dict": dict}
_PLAIN = {type(None), bool, int, float, str, bytes, tuple, list, dict}
# What Python adds to classes, and may differ between runs.
_BOOKKEEPING = {"_abc_impl", "__dict__", "__weakref__", "__slotnames__", "__dataclass_fields__"}
_NUMERICAL_LIBRARIES = ["numpy", "scipy", "numba", "pandas", "scikit-learn"]
_log = logging.getLogger(__name__)


class Checkpoint:
    """Held by one command at a time. Each job's steps have names of their own, so a mistyped
    command neither gets nor destroys another's results."""

    def __init__(self, path: Path) -> None:
        self.path, self._usable = path, True
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(path.absolute(), timeout=1, isolation_level=None)
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"The checkpoint {path} cannot be written. Choose another name or place."
            ) from error
        try:
            self._claim()
        except BaseException:
            self._database.close()
            raise

    def numbers(self, step: str) -> set[int]:
        return {number for (number,) in self._run("SELECT number FROM done WHERE step = ?", step)}

    def load(self, step: str, number: int) -> Any:
        query = "SELECT result FROM done WHERE step = ? AND number = ?"
        try:
            return unpack(self._database.execute(query, (step, number)).fetchone()[0])
        except Exception as error:  # damaged bytes can raise anything
            raise self._not_ours() from error

    def save(self, step: str, number: int, result: object) -> None:
        self._run("INSERT OR REPLACE INTO done VALUES (?, ?, ?)", step, number, pack(result))

    def close(self, *, keep: bool = True) -> None:
        """An empty checkpoint is never kept."""
        is_wanted = keep and self._run("SELECT 1 FROM done LIMIT 1")
        self._database.close()
        with suppress(OSError):
            if (self._usable and not is_wanted) or not self.path.stat().st_size:
                self.path.unlink()

    def _claim(self) -> None:
        # The lock is then kept until closing, and the log needs no shared memory, as on NFS.
        self._run("PRAGMA locking_mode = EXCLUSIVE")
        self._run("PRAGMA fullfsync = ON")  # for macOS
        self._run("BEGIN EXCLUSIVE")
        if self._run("PRAGMA application_id") != [(_APPLICATION_ID,)]:
            if self.path.stat().st_size:
                raise self._not_ours()
            self._run(f"PRAGMA application_id = {_APPLICATION_ID}")
            self._run("CREATE TABLE done (step, number, result, PRIMARY KEY (step, number))")
        self._run("COMMIT")
        self._run("PRAGMA journal_mode = WAL")
        self._run("PRAGMA synchronous = NORMAL")

    def _run(self, statement: str, *values: object) -> list[Any]:
        if not self._usable:
            return []
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.DatabaseError as error:
            self._usable = False
            if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise InputError(
                    f"Another command is using {self.path}. Wait for it, or choose another name."
                ) from error
            if error.sqlite_errorname in ("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_ERROR"):
                raise self._not_ours() from error
            # A full disk, or one without locks, is no reason to give up the work.
            _log.warning(f"Warning: {self.path} cannot be written ({error}). Going on unsaved.")
            return []

    def _not_ours(self) -> InputError:
        return InputError(
            f"{self.path} is not a checkpoint, or is damaged. Move it away, or choose another name."
        )


def discard(path: Path) -> None:
    """Remove a checkpoint, but no other file, nor one that another command has taken up."""
    if path.is_file():
        with suppress(InputError):
            Checkpoint(path).close(keep=False)


def pack(result: object) -> bytes:
    """Takes plain values, arrays, and catmodel's dataclasses and named tuples."""
    file, arrays = io.BytesIO(), list[Any]()

    def outline(value: Any) -> object:
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if isinstance(value, np.generic):
            return value.dtype.str, value.item()
        if kind is bytes or (kind is np.ndarray and not value.dtype.hasobject):
            arrays.append(np.frombuffer(value, np.uint8) if kind is bytes else value)
            return kind.__name__, f"arr_{len(arrays) - 1}"
        if kind.__name__ not in _COLLECTIONS and not _is_record(kind):
            raise TypeError(f"A checkpoint cannot hold a {kind.__name__}.")
        if dataclasses.is_dataclass(value):
            value = [getattr(value, field.name) for field in dataclasses.fields(value)]
        parts = value.items() if kind is dict else value
        return f"{kind.__module__}:{kind.__name__}", list(map(outline, parts))

    text = json.dumps(outline(result)).encode()
    np.savez(file, *arrays, outline=text)
    return file.getvalue()


def unpack(data: bytes) -> Any:
    arrays = np.load(io.BytesIO(data), allow_pickle=False)

    def rebuild(outline: Any) -> Any:
        if not isinstance(outline, list):
            return outline
        tag, content = outline
        if tag in ("bytes", "ndarray"):
            return arrays[content].tobytes() if tag == "bytes" else arrays[content]
        if not isinstance(content, list):
            return np.dtype(tag).type(content)
        module, name = tag.split(":")
        parts = list(map(rebuild, content))
        if module == "builtins":
            return _COLLECTIONS[name](parts)
        return _record(vars(sys.modules[module])[name], parts)

    return rebuild(json.loads(arrays["outline"].item()))


def _record(kind: Any, parts: list[Any]) -> Any:
    """The record is made without running any of its class's code."""
    if not _is_record(kind):
        raise ValueError(f"{kind} is not data")
    if issubclass(kind, tuple):
        return tuple.__new__(kind, parts)
    record = object.__new__(kind)
    for field, value in zip(dataclasses.fields(kind), parts, strict=True):
        object.__setattr__(record, field.name, value)
    return record


def _is_record(kind: type) -> bool:
    is_data = dataclasses.is_dataclass(kind) or issubclass(kind, tuple)
    return is_data and kind.__module__.startswith("catmodel.")


def fingerprint(thing: object) -> str:
    """It is equal only for equal values, in any process. What has no description equals nothing."""
    digest = hashlib.sha256()
    describer = _Describer(SimpleNamespace(write=digest.update))
    try:
        describer.dump(thing)
    except Exception as error:  # a user's model can hold anything
        _log.warning(f"Warning: This job cannot be recognised again, nor resumed ({error}).")
        return uuid.uuid4().hex
    return digest.hexdigest()[:32]


class _Describer(pickle.Pickler):
    """Walks through a value, only to hash it. Nothing is ever loaded from what it writes.

    A user's code is known by its source text and by the values that it refers to, since the same
    text can make different classes: inside a function, or from a script's arguments.
    """

    def __init__(self, file: Any) -> None:
        super().__init__(file, protocol=5)
        self.fast = True  # or the bytes would depend on which equal values are one object
        self._met: dict[object, int] = {}

    def persistent_id(self, value: Any) -> object:
        if type(value) in _PLAIN:
            return None
        if isinstance(value, np.ndarray):
            content = value.tolist() if value.dtype.hasobject else value.tobytes()
            return value.dtype.str, value.shape, content
        if isinstance(value, set | frozenset):
            return "set", sorted(value, key=repr)
        if isinstance(value, MappingProxyType):
            return dict(value)
        if isinstance(value, Path):
            return str(value), _file_hash(value)
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, cached_property):
            return (value.func,)
        if isinstance(value, type | FunctionType | ModuleType):
            return self._definition(value)
        is_function = callable(value) or isinstance(value, classmethod)
        if is_function and hasattr(value, "__wrapped__"):  # as by numba, a cache or staticmethod
            return type(value), value.__wrapped__
        return _model_wrapper(value)

    def _definition(self, value: Any) -> object:
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
        name, version = getattr(value, "__qualname__", ""), _installed_version(module)
        if version is not None and "<locals>" not in name:
            return module, name, version
        if value in self._met:
            return "again", self._met[value]
        self._met[value] = len(self._met)
        if isinstance(value, ModuleType):
            return module, {key: part for key, part in vars(value).items() if key[:2] != "__"}
        return _class(value) if isinstance(value, type) else _function(value)


def _model_wrapper(value: object) -> object:
    """To other processes, a user's model may travel as its file's name. Here all of it counts."""
    kind = type(value)
    is_ours = kind.__module__.startswith("catmodel.") and not isinstance(value, Enum)
    if not is_ours or kind.__reduce__ is object.__reduce__:
        return None
    if dataclasses.is_dataclass(value):
        return kind, [getattr(value, field.name) for field in dataclasses.fields(value)]
    return kind, vars(value)


def _class(kind: type) -> object:
    members = {key: part for key, part in vars(kind).items() if key not in _BOOKKEEPING}
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    if fields or issubclass(kind, tuple):  # Python writes their methods, from their fields
        members = {key: part for key, part in members.items() if not _is_generated(key, part)}
    factories = [field.default_factory for field in fields if callable(field.default_factory)]
    methods = [part for part in members.values() if isinstance(part, FunctionType)]
    folders = sorted({Path(method.__code__.co_filename).parent for method in methods})
    files = _files_named(members.values(), folders)
    return kind.__qualname__, kind.__bases__, members, factories, files


def _is_generated(name: str, member: Any) -> bool:
    code = getattr(inspect.unwrap(member), "__code__", None) if callable(member) else None
    return name.startswith("__") and code is not None and code.co_filename == "<string>"


def _function(function: FunctionType) -> object:
    code = function.__code__
    parts = list(_with_inner_code(code))
    names = sorted(function.__globals__.keys() & {name for part in parts for name in part.co_names})
    values = [
        *(function.__globals__[name] for name in names),
        *(cell.cell_contents for cell in function.__closure__ or ()),
        *(function.__defaults__ or ()),
        *(function.__kwdefaults__ or {}).values(),
    ]
    written = [constant for part in parts for constant in part.co_consts]
    return (
        _source_hash(code),
        code.co_qualname,
        list(code.co_positions()),  # where in that text
        names,
        values,
        list(_imported_inside(function)),
        _files_named([*values, *written], [Path(code.co_filename).parent]),
    )


def _files_named(values: Iterable[object], folders: list[Path]) -> list[str]:
    """Any text in a model may name a file that it reads, here or beside its code."""
    paths = [
        folder / text for text in values if isinstance(text, str) for folder in [Path(), *folders]
    ]
    return sorted(set(filter(None, map(_file_hash, paths))))


@cache
def software() -> dict[str, str]:
    """catmodel's code changes more often than its version number."""
    return {
        "Python": ".".join(platform.python_version_tuple()[:2]),
        "catmodel": f"{version('catmodel')} (code {_package_hash('catmodel')[:12]})",
        **{name: version(name) for name in _NUMERICAL_LIBRARIES},
    }


def _installed_version(module: str) -> str | None:
    """What identifies an installed module's package. None for a user's own files."""
    package = module.partition(".")[0]
    if package in ("catmodel", *_NUMERICAL_LIBRARIES) or package in sys.stdlib_module_names:
        return ""  # `software` has these
    path = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    if module == "__main__" or not (
        "site-packages" in path.parts or path.is_relative_to(sysconfig.get_path("purelib"))
    ):
        return None
    # A lab's own package is often installed again under the same number.
    return f"{getattr(sys.modules[package], '__version__', '')} {_package_hash(package)}"


@cache
def _package_hash(package: str) -> str:
    module, digest = sys.modules[package], hashlib.sha256()
    files = [file for top in getattr(module, "__path__", ()) for file in Path(top).rglob("*.py")]
    for path in sorted(files or [Path(str(module.__file__))], key=Path.as_posix):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def _source_hash(code: CodeType) -> str:
    """The hash is of the file, or the notebook's cell, that holds this code."""
    source = _source(code)
    if os.path.isfile(code.co_filename) and code not in _compiled(source):  # noqa: PTH113
        raise ValueError(f"{code.co_filename} was changed after Python loaded it")
    return hashlib.sha256(source).hexdigest()


def _source(code: CodeType) -> bytes:
    name = code.co_filename
    if os.path.isfile(name):  # noqa: PTH113  (it need not be a file's name at all)
        return Path(name).read_bytes()
    # Python uses these two names for any text that it is given.
    if name in ("<string>", "<stdin>") or not (lines := linecache.getlines(name)):
        raise ValueError(f"{code.co_qualname} has no source file")
    return "".join(lines).encode()


@lru_cache(16)
def _compiled(source: bytes) -> list[CodeType]:
    return list(_with_inner_code(compile(source, "", "exec", dont_inherit=True)))


def _with_inner_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_code(constant)


def _imported_inside(function: FunctionType) -> Iterator[ModuleType]:
    """The modules that a function imports only when it runs."""
    parts = _with_inner_code(function.__code__)
    lines = {line for part in parts for *_, line in part.co_lines()}
    for node in ast.walk(ast.parse(_source(function.__code__))):
        if isinstance(node, ast.Import | ast.ImportFrom) and node.lineno in lines:
            names = [alias.name for alias in node.names]
            if isinstance(node, ast.ImportFrom):
                parent = "." * node.level + (node.module or "")
                names = [parent, *(f"{parent.removesuffix('.')}.{name}" for name in names)]
            for name in names:
                with suppress(ImportError):  # it is optional, or no module
                    yield import_module(name, function.__globals__.get("__package__"))


def _file_hash(path: Path) -> str | None:
    if not os.path.isfile(path):  # noqa: PTH113  (which raises for a name that is too long)
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
