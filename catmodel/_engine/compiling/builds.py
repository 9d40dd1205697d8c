"""One model, compiled together with the trial loop.

numba is given copies of the model's functions, in which everything that they call is compiled too.
"""

import ast
import hashlib
import inspect
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.errors import NumbaError, NumbaWarning
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from catmodel._engine import trial_loop
from catmodel._engine.compiling import kernels
from catmodel._engine.compiling.instance import (
    Instance,
    MethodCompiler,
    array_makers,
    constructor,
    drop_newer_arrays,
    release,
    same_value,
    use_workspace,
)
from catmodel._engine.compiling.instance import Workspace as Workspace
from catmodel._engine.compiling.instance import WorkspaceFullError as WorkspaceFullError
from catmodel._engine.compiling.lanes import LANE_MAKERS, PLAIN_ARITHMETIC, lanes, take_diverged
from catmodel._engine.compiling.lanes import N_LANES as N_LANES
from catmodel._engine.model import Model
from catmodel._engine.trial_loop import Output, copied_task, play, record_outputs

_KNOWN_TO_NUMBA = {"numpy", "numba", "scipy", *sys.stdlib_module_names}
_PARENT = "_parent_methods"
_OPTIONS = {
    "error_model": "numpy",
    "boundscheck": True,  # or a wrong index would write past an array's end
    "no_cfunc_wrapper": True,
    "pipeline_class": MethodCompiler,
}
_typeof: Any = numba.typeof
_FLOAT_MAKERS = array_makers(types.float64)
_NEVER_COMPILED = ("__init__", "before_run")
# By key, the loops that this process has compiled or loaded, or why it could not.
_LOOPS: dict[str, Callable[..., None] | str] = {}


class NoSourceError(Exception):
    """A method calls super(), and its text cannot be found."""


def names_in(code: CodeType) -> Iterator[str]:
    """The globals and attributes that it mentions."""
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from names_in(inner)


class Translation:
    """`substitutes` maps functions to those that stand in for them."""

    def __init__(
        self, model_class: type, substitutes: Mapping[Any, Any], *, counts_references: bool
    ) -> None:
        self._class, self._options = model_class, _OPTIONS | {"_nrt": counts_references}
        self._substitutes = {id(function): other for function, other in substitutes.items()}
        self._dispatchers: dict[FunctionType, Any] = {}
        self._digest = hashlib.sha256()

    def compiled(self, function: Any, **options: Any) -> Any:
        """numba compiles it only once it is called."""
        if function in self._dispatchers:
            return self._dispatchers[function]
        code = function.__code__
        scope: dict[str, Any] = {"__name__": __name__}
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        known = function.__globals__ | {name: cell.cell_contents for name, cell in cells.items()}
        if "super" in code.co_names and "__class__" in cells:
            code = _without_super(function)
        names = list(dict.fromkeys(names_in(code)))
        closure = tuple(CellType() for _ in code.co_freevars)
        copy = FunctionType(code, scope, function.__name__, function.__defaults__, closure)
        options = self._options | (options or {"forceinline": True, "no_cpython_wrapper": True})
        self._dispatchers[function] = numba.njit(**options)(copy)
        self.note((code, function.__defaults__))
        scope |= {name: self._translated(known[name], names) for name in names if name in known}
        for name, cell in zip(code.co_freevars, closure, strict=True):
            cell.cell_contents = self._translated(known[name], names)
        if _PARENT in names:
            order = self._class.__mro__
            scope[_PARENT] = self._methods(order[order.index(known["__class__"]) + 1 :], names)
        return self._dispatchers[function]

    def substitute(self, function: Any, other: Any) -> None:
        self._substitutes[id(function)] = other

    def _translated(self, value: Any, names: list[str]) -> Any:
        if id(value) in self._substitutes:
            return self._substitutes[id(value)]
        value = value.py_func if numba.extending.is_jitted(value) else value
        if isinstance(value, FunctionType) and not _is_known_to_numba(value.__module__):
            return self.compiled(value)
        if isinstance(value, type) and value in self._class.__mro__:
            return self._methods(value.__mro__, names)
        if isinstance(value, ModuleType) and (
            value is np or not _is_known_to_numba(value.__name__)
        ):
            inner = [name for name in names if name in vars(value)]
            if value is np:  # of whose other members some differ in each process, as np.test does
                inner = [name for name in inner if id(vars(np)[name]) in self._substitutes]
            rest = [name for name in names if name not in inner]
            module = ModuleType(value.__name__)
            vars(module).update(vars(value))
            vars(module).update({name: self._translated(vars(value)[name], rest) for name in inner})
            return module
        self.note(value)
        return value

    def _methods(self, classes: tuple[type, ...], names: list[str]) -> ModuleType:
        """numba knows no classes, but can call a module's functions."""
        members = {
            name: member for each in reversed(classes) for name, member in vars(each).items()
        }
        module = ModuleType("methods")
        for name in (name for name in names if name in members):
            setattr(
                module,
                name,
                self._translated(getattr(members[name], "__func__", members[name]), []),
            )
        return module

    def note(self, value: object) -> None:
        """Make it part of the key. Code counts as loaded, since its file may have changed."""
        if isinstance(value, CodeType):
            names = value.co_name, value.co_names, value.co_varnames, value.co_freevars
            value = value.co_code, value.co_consts, names
        if isinstance(value, np.ndarray):
            value = value.dtype.str, value.shape, value.tobytes()
        if isinstance(value, tuple):
            for part in (len(value), *value):
                self.note(part)
        else:
            self._digest.update(f"{getattr(value, '__name__', None) or value!r};".encode())

    def finish(self) -> str:
        """Give a key that changes with all that was compiled or noted.

        It goes into the functions' names, by which numba tells cached files and loaded code apart.
        """
        key = self._digest.hexdigest()[:16]
        for dispatcher in self._dispatchers.values():
            dispatcher.py_func.__qualname__ = f"{dispatcher.py_func.__name__}_{key}"
        return key


def compiled(function: Any) -> Any:
    """Compile a function from a model's file, for calling from Python."""
    translation = Translation(object, {}, counts_references=True)
    dispatcher = translation.compiled(function, no_cpython_wrapper=False)
    translation.finish()
    return kernels.cached(dispatcher)


def _is_known_to_numba(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _KNOWN_TO_NUMBA - {"__main__"}


def _without_super(function: FunctionType) -> CodeType:
    """`super().learn(trial)` becomes `_parent_methods.learn(self, trial)`."""
    try:
        lines, first_line = inspect.getsourcelines(function)
    except OSError as error:
        raise NoSourceError(function.__qualname__) from error
    tree: Any = ast.parse("".join(["if True:\n", *lines]))
    method = ast.increment_lineno(tree.body[0].body[0], first_line - 2)
    for call in (node for node in ast.walk(method) if isinstance(node, ast.Call)):
        if isinstance(call.func, ast.Attribute) and ast.unparse(call.func.value) == "super()":
            call.func.value = ast.Name(_PARENT, ast.Load())
            call.args.insert(0, ast.Name(method.args.args[0].arg, ast.Load()))
    module = ast.fix_missing_locations(ast.Module([method], []))
    constants = compile(module, function.__code__.co_filename, "exec").co_consts
    codes = (constant for constant in constants if isinstance(constant, CodeType))
    return next(code for code in codes if code.co_name == function.__name__)


class Build(NamedTuple):
    """A way to compile. The fewer provisions it makes, the quicker it is."""

    n_lanes: int
    counts_references: bool
    copies_inputs: bool


def builds_for(model_class: type[Model]) -> list[Build]:
    """The quickest is first. A stepped model branches on its parameters, so lanes would diverge."""
    n_lanes = 1 if model_class.stepped else N_LANES
    return [Build(n_lanes, False, False), Build(n_lanes, True, False), Build(1, True, True)]


class Given(NamedTuple):
    """What an instance has before `start`, by attribute."""

    indices: Mapping[str, Any]  # of the parameters, among the values
    constants: Mapping[str, Any]
    initial: Mapping[str, Any]  # from the class or from __init__, and free to change


def signature_of(*arguments: Any) -> tuple[Any, ...]:
    """They are those of `_loop`, without the workspace."""
    return tuple(map(_typeof, (*arguments, Workspace.buffer)))


def mentioned_by(model_class: type) -> frozenset[str]:
    """Name the attributes that its compiled methods can read, and some other names."""
    return _mentioned_by(model_class)


@lru_cache(maxsize=256)
def _mentioned_by(model_class: type) -> frozenset[str]:
    members = (member for each in model_class.__mro__ for member in vars(each).values())
    functions = [
        getattr(member, "fget", None) or getattr(member, "__func__", member) for member in members
    ]
    names, seen = set[str](), set[object]()
    for function in functions:  # which grows, since a helper may be given self
        if (
            inspect.isfunction(function)
            and function.__name__ not in _NEVER_COMPILED
            and function not in seen
        ):
            seen.add(function)
            names.update(mentioned := list(names_in(function.__code__)))
            functions += [function.__globals__.get(name) for name in mentioned]
    return frozenset(names)


def _methods_of(model_class: type[Model]) -> dict[str, Any]:
    kinds = (property, staticmethod)
    members = {name: inspect.getattr_static(model_class, name) for name in dir(model_class)}
    return {
        name: member
        for name, member in members.items()
        if (inspect.isfunction(member) or isinstance(member, kinds)) and name not in _NEVER_COMPILED
    }


def _loop(
    values: Any,
    arguments: Any,
    task: Any,
    rows: Any,
    responses: Any,
    draws: Any,
    rule: Any,
    probabilities: Any,
    outputs: Any,
    diverged: Any,
    workspace: Any,
) -> None:
    """`values`, `probabilities` and each output go first by pass, and last by lane."""
    take_diverged()
    for at in range(len(values)):
        use_workspace(workspace)
        model = _new_instance()
        _set_up(model, _as_numbers(values)[at], arguments)
        model.start(copied_task(task))
        into, further = _as_numbers(probabilities)[at], (outputs, at)
        play(model, task, rows, responses, draws, rule, into, further)
        release(model)
        diverged[at] = take_diverged()


def _new_instance() -> Any:
    """Each build has its own."""


def _set_up(model: Any, values: Any, arguments: Any) -> None:
    """Each build has its own."""


def _gathered(values: Any, indices: Any) -> Any:
    result = np.empty(indices.shape)
    for at in range(indices.size):
        result.flat[at] = values[indices.flat[at]]
    return result


@intrinsic  # type: ignore[untyped-decorator]
def _as_lanes(_: Any, array: Any) -> Any:
    return _without_last_axis(array, lanes)


@intrinsic  # type: ignore[untyped-decorator]
def _as_numbers(_: Any, array: Any) -> Any:
    return _without_last_axis(array, types.float64)


def _without_last_axis(array: Any, number: Any) -> Any:
    """The same memory, with each run of lanes along the last axis as one number."""
    result = types.Array(number, array.ndim - 1, "C")

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        old, new = (
            context.make_array(array)(context, builder, arguments[0]),
            context.make_array(result)(context, builder),
        )
        shape, strides = (
            cgutils.unpack_tuple(builder, sizes)[:-1] for sizes in (old.shape, old.strides)
        )
        size = context.get_abi_sizeof(context.get_data_type(number))
        populate_array(new, builder.bitcast(old.data, new.data.type), shape, strides, size, None)
        return new._getvalue()

    return result(array), emit


@intrinsic  # type: ignore[untyped-decorator]
def _as_it_is(_: Any, value: Any) -> Any:
    return value(value), same_value


class Compilation:
    """`examples` are the attributes of an instance that has been through some trials in Python."""

    def __init__(
        self,
        model_class: type[Model],
        build: Build,
        given: Given,
        examples: Mapping[str, Any],
        outputs: tuple[Output, ...],
    ) -> None:
        self._class, self._build, self._given, self._examples = model_class, build, given, examples
        self._outputs = outputs
        self._number = lanes if build.n_lanes > 1 else types.float64

    def loop(self, signature: tuple[Any, ...]) -> Callable[..., None]:
        """Compile it for arguments of just these types, or raise NumbaError."""
        instance, loop, key = self._translate(signature, {})
        widened: dict[str, Any] = {}
        while key not in _LOOPS:
            try:
                with warnings.catch_warnings(action="ignore", category=NumbaWarning):
                    _LOOPS[key] = kernels.cached(loop).compile(signature)
            except NumbaError as error:
                if instance.wanted.items() <= widened.items():
                    _LOOPS[key] = str(error)
                widened |= instance.wanted
                instance, loop, _ = self._translate(signature, widened)
        if isinstance(outcome := _LOOPS[key], str):
            raise NumbaError(outcome)
        return outcome

    def _translate(self, signature: Any, widened: Mapping[str, Any]) -> tuple[Instance, Any, str]:
        instance = Instance(self._number)
        substitutes: dict[Any, Any] = {
            _new_instance: constructor(instance),
            trial_loop.heed_signals: kernels.heed_signals,
            trial_loop.drop_newer_arrays: drop_newer_arrays,
        }
        if self._number is lanes:
            substitutes |= {_as_numbers: _as_lanes, **LANE_MAKERS}
        elif not self._build.counts_references:
            substitutes |= PLAIN_ARITHMETIC
        if not self._build.counts_references:
            substitutes = _FLOAT_MAKERS | substitutes | {trial_loop.as_array: _as_it_is}
        if not self._build.copies_inputs:
            substitutes |= dict.fromkeys([trial_loop.copied, copied_task], _as_it_is)
        translation = Translation(
            self._class, substitutes, counts_references=self._build.counts_references
        )
        # These become one function, since numba optimises a callee again in each of its callers.
        for stand_in, written in self._written_functions.items():
            translation.substitute(stand_in, translation.compiled(written, inline="always"))
        for function in (trial_loop.trial_at, play):
            translation.compiled(function, inline="always")
        for name, member in _methods_of(self._class).items():
            if isinstance(member, property):
                instance.properties[name] = translation.compiled(member.fget)
            elif isinstance(member, staticmethod):
                instance.static_methods[name] = translation.compiled(member.__func__)
            else:
                instance.methods[name] = translation.compiled(member)
            translation.note(name)
        loop = translation.compiled(_loop, no_cpython_wrapper=False)
        translation.note((kernels.fingerprint(Path(__file__).parent), self._build, str(signature)))
        key = translation.finish()
        instance.fields = self._fields(instance) | dict(widened)
        return instance, loop, key

    def _fields(self, instance: Instance) -> dict[str, Any]:
        fields = {}
        for name, example in {**self._given.initial, **self._examples}.items():
            with suppress(ValueError, NumbaError):  # it may not be needed, or typing will say so
                fields[name] = instance.field_type(_typeof(example))
        return fields | {name: _typeof(value) for name, value in self._given.constants.items()}

    @cached_property
    def _written_functions(self) -> dict[Any, Any]:
        """numba can set attributes and call methods only by their written names."""
        scope = globals() | {"store": trial_loop.store, "as_array": trial_loop.as_array}
        exec("\n".join([*_set_up_lines(self._given), *_recording_lines(self._outputs)]), scope)
        return {function: scope[function.__name__] for function in (_set_up, record_outputs)}


def _set_up_lines(given: Given) -> Iterator[str]:
    names = [name for group in given for name in group]
    yield "def _set_up(model, values, arguments):"
    yield f"    {''.join(f'given_{name}, ' for name in names)} = arguments" if names else "    pass"
    for name in names:
        value = f"given_{name}"
        if name in given.indices:
            is_array = np.ndim(given.indices[name])
            value = f"_gathered(values, {value})" if is_array else f"values[{value}]"
        yield f"    model.{name} = {value}"


def _recording_lines(outputs: tuple[Output, ...]) -> Iterator[str]:
    yield "def record_outputs(model, trial, row, outputs, has_learned):"
    yield "    arrays, this_pass = outputs"
    for at, (name, per, is_after_feedback) in enumerate(outputs):
        call = f"model.{name}(trial)"
        given = f"np.full(1, {call})" if per == "question" else f"as_array({call})"
        yield f"    if has_learned == {is_after_feedback} and len(arrays[{at}]):"
        yield f"        store({given}, _as_numbers(arrays[{at}])[this_pass], row, trial.n_options)"
