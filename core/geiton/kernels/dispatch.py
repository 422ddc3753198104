"""Runs a kernel from cached machine code, and compiles it if there is none.

numba's own cache does not serve. It misses a change to a callee's file, fails without a folder that
it can write, takes code only from the very same processor, and sets up the whole compiler before it
loads anything. This is the only module that uses numba's private parts, so it ties us to one minor
version of numba.
"""

import ctypes
import functools
import logging
import pickle
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import llvmlite
import numba
from llvmlite import binding
from numba import _dynfunc, types  # type: ignore[attr-defined]
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import OmittedArg
from numba.core.environment import Environment
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime import _nrt_python  # type: ignore[attr-defined]

from geiton.kernels import cache

log = logging.getLogger("geiton.kernels")
_config: Any = numba.config

Signature = tuple[Any, ...]
"""numba's type for each argument."""

_V2 = {"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"}
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}
PORTABLE_CPUS: dict[str, set[str]] = (
    {"x86-64-v4": _V4, "x86-64-v3": _V3, "x86-64-v2": _V2}
    if binding.get_process_triple().startswith("x86_64")
    else {"generic": set()}
)
"""The families of processors that share code, fastest first, with the features that each needs."""


@functools.cache
def cpu_features() -> frozenset[str]:
    """The features, by LLVM's names, of the processor that kernels are compiled for."""
    _, name, features = cpu_target.target_context.codegen().magic_tuple()
    added = {feature[1:] for feature in features.split(",") if feature.startswith("+")}
    return frozenset(added | PORTABLE_CPUS.get(name, set()))


@functools.cache
def _targets() -> list[tuple[str, str, str]]:
    """What this process compiles for, and then the others whose code it can run."""
    own = cpu_target.target_context.codegen().magic_tuple()
    if _config.CPU_NAME is not None:
        return [own]
    runnable = [name for name, needed in PORTABLE_CPUS.items() if needed <= cpu_features()]
    return [own, *((own[0], name, "") for name in runnable)]


class _MachineCode(NamedTuple):
    """A kernel with all its callees, wrapped to be called from Python."""

    object_file: bytes
    wrapper: str
    environment: str
    """The variable that must point to the `constants`."""
    constants: list[object]
    needs: list[str]
    """The symbols that the object file leaves undefined."""


class Kernel(CPUDispatcher):
    """A function that is compiled for the types of its arguments."""

    _insert: Callable[[list[int], Callable[..., Any], bool], None]

    def __init__(self, function: Any, local_types: Any = None, options: Any = None) -> None:
        super().__init__(function, local_types, options)
        self.entry_points: dict[Signature, Callable[..., Any]] = {}
        """What Python has called so far."""
        self._kept: list[object] = []
        try:
            self._source: str | None = cache.source_hash(function.__code__.co_filename)
        except OSError:
            self._source = None

    @functools.cached_property
    def _callee(self) -> Any:
        return self._jitted(no_cpython_wrapper=True)

    @property
    def _numba_type_(self) -> Any:
        """Another kernel calls a plain numba function, which becomes part of its own code."""
        return self._callee._numba_type_

    def _jitted(self, **options: Any) -> Any:
        options |= self.targetoptions | {"no_cfunc_wrapper": True}
        return numba.jit(**options)(self.py_func)

    def _compile_for_args(self, *args: Any, **_: Any) -> Callable[..., Any]:
        """numba calls this when the arguments have new types."""
        typed: Any = self.typeof_pyval
        omitted: Any = types.Omitted
        return self.prepare(
            tuple(omitted(arg.value) if isinstance(arg, OmittedArg) else typed(arg) for arg in args)
        )

    def prepare(self, signature: Signature) -> Callable[..., Any]:
        """Load or compile the code for these types, without running it."""
        with global_compiler_lock:
            if signature not in self.entry_points:
                names = self._file_names(signature)
                entry_point = self._load(names) or self._compile(signature, names)
                self._insert([kind._code for kind in signature], entry_point, False)
                self.entry_points[signature] = entry_point
            return self.entry_points[signature]

    def is_cached(self, signature: Signature) -> bool:
        return cache.read(self._file_names(signature)) is not None

    def _file_names(self, signature: Signature) -> list[str]:
        function = self.py_func
        # What a closure holds is not in its source.
        if self._source is None or function.__closure__:
            return []
        tools = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        source = self._source, tools
        options = sorted(self.targetoptions), _config.BOUNDSCHECK, int(_config.OPT)
        variant = [*map(_describe, signature)], options
        return [
            cache.file_name(function.__module__, source, function.__qualname__, (variant, target))
            for target in _targets()
        ]

    def _load(self, names: list[str]) -> Callable[..., Any] | None:
        stored = cache.read(names)
        if stored is None:
            return None
        code: _MachineCode = pickle.loads(stored)
        if not _can_link(code.needs):
            return None
        # An engine for each, since code from different processes may use one name for two things.
        machine = binding.Target.from_triple(_targets()[0][0]).create_target_machine(jit=True)
        engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
        engine.add_object_file(binding.ObjectFileRef.from_data(code.object_file))
        # This also links the code. `finalize_object` would first compile the empty module.
        address = engine.get_function_address(code.wrapper)

        environment = Environment(self.py_func.__globals__)
        environment.consts[:] = code.constants
        variable = engine.get_global_value_address(code.environment)
        ctypes.c_void_p.from_address(variable).value = id(environment)
        entry_point: Callable[..., Any] = _dynfunc.make_function(
            sys.modules[__name__], self.py_func.__name__, "", address, environment, (engine,)
        )
        return entry_point

    def _compile(self, signature: Signature, names: list[str]) -> Callable[..., Any]:
        log.info("Compiling the kernel %s.%s.", self.py_func.__module__, self.py_func.__name__)
        log.debug("Its signature is %s.", signature)
        jitted = self._jitted()
        entry_point: Callable[..., Any] = jitted.compile(signature)
        self._kept.append(jitted)
        result = jitted.overloads[signature]
        # A dynamic global is an address in this process.
        if names and not result.library.has_dynamic_globals:
            module = result.library._final_module
            symbols = (*module.functions, *module.global_variables)
            code = _MachineCode(
                result.library._get_compiled_object(),
                result.fndesc.llvm_cpython_wrapper_name,
                result.fndesc.env_name,
                list(result.environment.consts),
                [s.name for s in symbols if s.is_declaration and not s.name.startswith("llvm.")],
            )
            if not cache.write(names[0], pickle.dumps(code)):
                _warn_of_no_cache()
        return entry_point


def _describe(kind: Any) -> object:
    """Spell out a type. numba's name for a named tuple leaves out the names of its fields."""
    parts = [_describe(part) for part in getattr(kind, "types", ())]
    return str(kind), getattr(kind, "fields", None), parts


def _can_link(symbols: list[str]) -> bool:
    _register_runtime()
    if not all(map(binding.address_of_symbol, symbols)):
        cpu_target.target_context.refresh()  # Parts of the compiler define more.
    return all(map(binding.address_of_symbol, symbols))


@functools.cache
def _register_runtime() -> None:
    """Name the C functions that manage arrays, as numba does when its compiler starts."""
    for name, address in _nrt_python.c_helpers.items():
        binding.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


@functools.cache
def _warn_of_no_cache() -> None:
    log.warning(
        "Geiton cannot keep its compiled code, so each process compiles it again. Set "
        "NUMBA_CACHE_DIR to a folder that only this user can write."
    )
