"""The part of a template that is in Python. python.c calls `load` once, and `begin` in each fork.

It runs on Python 3.9 and later, and imports only what is built in or what `site` would import.
"""

import _weakref
import atexit
import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType
    from typing import Any, NoReturn

    # python.c supplies these. protocol.h explains the letters for `tell`.
    def tell(what: str, text: bytes) -> None:
        ...

    def throw(error: BaseException) -> NoReturn:
        ...

    def exit_now() -> NoReturn:
        ...


# The same modules, for their private names, which the type checker does not know.
private_os: "Any" = os
private_sys: "Any" = sys
io: "Any" = sys.modules["_io"]
importlib: "Any" = sys.modules["_frozen_importlib_external"]
BoundMethod: "Any" = type(os.environ.copy)

# Weak, since Python flushes a stream for the last time when it frees it.
STREAMS: "list[Any]" = [_weakref.ref(each) for each in (sys.stdin, sys.stdout, sys.stderr)]
MODULES: "dict[str, Any]" = sys.modules
HAS_OWN_DIRECTORY = not (sys.flags.isolated or getattr(sys.flags, "safe_path", False))
# Stands in `sys.path` for the job's directory during the import. import_watch.cpp knows it.
NO_DIRECTORY = "/dev/null"
directory_index = 0
stream_kinds: "list[tuple[int, int]]" = []
newlines = ["\n"] * 3
FIRST_VARIABLES = set(os.environb)
module_count = 0
may_end_early = False
is_ending = False  # python.c sets this once it knows the exit status.
is_flushed = False
young_object: "list[None]" = []


class WatchedVariables(dict[bytes, bytes]):
    """Stands behind `os.environ` during the import, and tells init which variables it uses."""

    def __getitem__(self, name: bytes) -> bytes:
        tell("v", name)
        return super().__getitem__(name)

    def __iter__(self) -> "Iterator[bytes]":
        tell("a", b"")
        return super().__iter__()


class WatchedArguments(list[str]):
    """Stands for `sys.argv` during the import, when there are no arguments yet."""

    is_watched = True

    def note_use(self) -> "Any":
        if self.is_watched:
            tell("c", b"the import reads sys.argv; read it in a function instead")
        return super()

    def __getitem__(self, index: "Any") -> "Any":
        return self.note_use().__getitem__(index)

    def __iter__(self) -> "Any":
        return self.note_use().__iter__()

    def __len__(self) -> "Any":
        return self.note_use().__len__()

    def __contains__(self, word: object) -> "Any":
        return self.note_use().__contains__(word)


# A module may keep this list, as by `from sys import argv`.
ARGUMENTS = WatchedArguments(sys.argv)


class WatchedSearch:
    """Tells init of each module that a job's own directory could supply, and finds none."""

    def __init__(self, what: str) -> None:
        self.what = what

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if path is None:
            tell(self.what, os.fsencode(name))


def watch_newline(fd: int, stream: "Any") -> None:
    """A stream does not tell its `newline`, and `reopen` needs it."""

    def reconfigure(**settings: "Any") -> None:
        type(stream).reconfigure(stream, **settings)
        newlines[fd] = settings.get("newline", newlines[fd])

    stream.reconfigure = reconfigure


def can_be_found(name: str) -> bool:
    top = name.partition(".")[0]
    return top in sys.modules or any(finder.find_spec(top, None) for finder in sys.meta_path)


def describe(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, ModuleNotFoundError):
        return f"{text}; install it for {sys.executable}, and let the job read it"
    place, step = "", error.__traceback__
    while step:
        if not step.tb_frame.f_code.co_filename.startswith("<"):
            place = f"{step.tb_frame.f_code.co_filename}, line {step.tb_lineno}: "
        step = step.tb_next
    return f"{place}{text}; fix that, or leave the module out"


def import_all(directory: str, names: list[str]) -> bool:
    global directory_index
    searched, missing = WatchedSearch("s"), WatchedSearch("m")
    if HAS_OWN_DIRECTORY:
        if not directory and not all(map(can_be_found, names)):
            tell("d", b"")
            return False
        directory = directory or NO_DIRECTORY
        sys.path.insert(0, directory)
        sys.meta_path.insert(sys.meta_path.index(importlib.PathFinder), searched)
        sys.meta_path.append(missing)
    for name in names:
        try:
            __import__(name)
        except BaseException as error:
            tell("f", f"{name}: {describe(error)}".encode(errors="replace"))
            return False
    if HAS_OWN_DIRECTORY:
        sys.meta_path.remove(searched)
        sys.meta_path.remove(missing)
        directory_index = sys.path.index(directory)
        del sys.path[directory_index]
        sys.path_importer_cache.pop(directory, None)
    return True


def has_finalizer(objects: "list[Any]") -> bool:
    """Leaves out the standard streams, which an early end flushes."""
    kinds = {kind for kind in set(map(type, objects)) - {EarlyEnd} if hasattr(kind, "__del__")}
    if not kinds:
        return False
    streams = [stream() for stream in STREAMS]
    buffers = [getattr(stream, "buffer", None) for stream in streams]
    own = set(map(id, [*streams, *buffers, *(getattr(each, "raw", None) for each in buffers)]))
    return any(type(each) in kinds and id(each) not in own for each in objects)


def has_own_callback(objects: "list[Any]") -> bool:
    """Whether a weak reference would call a Python function that is among `objects` too."""
    calls = {id(each.__callback__) for each in objects if type(each) is _weakref.ref}
    return any(id(each) in calls for each in objects if type(each) in (type(load), BoundMethod))


def kind_of_stream(fd: int) -> "tuple[int, int]":
    status = os.fstat(fd)
    return status.st_mode, status.st_rdev


def seed_numpy() -> None:
    """`random` needs no such help, since it seeds itself after a fork."""
    if generator := sys.modules.get("numpy.random"):
        key = memoryview(os.urandom(624 * 4)).cast("I")
        generator.set_state(("MT19937", key, 624))


def load(words: list[bytes]) -> bool:
    """`words` are the mode, the job's directory if the import needs it, and the modules."""
    global may_end_early, module_count
    mode, directory, *names = map(os.fsdecode, words)
    if sys.version_info < (3, 9) or sys.flags.inspect:
        tell("c", b"its interpreter is older than 3.9, or PYTHONINSPECT is set")
        return False
    if mode == "-m":
        names.insert(0, "runpy")
    elif mode == "-c" and sys.version_info >= (3, 13):
        names.insert(0, "linecache")
    atexit.register(after_exit_handlers)

    variables = private_os.environ._data
    watched = private_os.environ._data = private_os.environb._data = WatchedVariables(variables)
    # A new cache would change the directories that the import depends on.
    writes_no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    arguments, sys.argv = sys.argv, ARGUMENTS
    for fd, stream in enumerate(STREAMS):
        watch_newline(fd, stream())
    if not sys.flags.no_site:
        __import__("site")
    if not import_all(directory, names):
        return False
    if sys.argv is not ARGUMENTS or ARGUMENTS != arguments:
        tell("c", b"the import changes sys.argv; do that in a function instead")
    for stream in STREAMS:
        del stream().reconfigure
    sys.argv, ARGUMENTS.is_watched = arguments, False
    sys.dont_write_bytecode = writes_no_bytecode
    variables.clear()
    variables.update(watched.items())
    private_os.environ._data = private_os.environb._data = variables

    for stream in (sys.stdout, sys.stderr, *(each() for each in STREAMS[1:])):
        flush(stream)
    seed_numpy()  # Once here, so that no fork has to fill the caches that it uses.
    stream_kinds.extend(map(kind_of_stream, range(3)))
    gc.collect()
    may_end_early = not has_finalizer(gc.get_objects())
    private_sys.__interactivehook__ = EarlyEnd()
    module_count = len(MODULES)
    gc.freeze()
    return True


def reopen(stream: "Any", fd: int) -> None:
    """Sets a stream up for another kind of file. It stays the same object, as modules hold it."""
    old = getattr(stream.buffer, "raw", stream.buffer)
    buffer = raw = io.FileIO(fd, old.mode, closefd=False)
    raw.name = old.name
    by_line, at_once = stream.line_buffering, stream.write_through
    if stream.buffer is not old:
        buffer = stream.buffer
        size = raw._blksize
        if sys.version_info >= (3, 14):
            size = max(min(size, 8 << 20), io.DEFAULT_BUFFER_SIZE)
        buffer.__init__(raw, size)
        by_line = by_line or (raw.isatty() and not at_once)
    stream.__init__(buffer, stream.encoding, stream.errors, newlines[fd], by_line, at_once)


def take_variables(entries: list[bytes]) -> None:
    """Puts the job's variables in `os.environ`, in their order and with the import's changes."""
    variables = private_os.environ._data
    after_import = dict(variables)
    variables.clear()
    for name, _, value in (entry.partition(b"=") for entry in entries):
        if name in after_import or name not in FIRST_VARIABLES:
            variables[name] = value
    variables.update(after_import)


def begin(command: list[bytes], variables: list[bytes], words: list[bytes]) -> tuple[bytes]:
    """Returns what to run: a script's path, a module's name or code."""
    global young_object
    young_object = []
    mode, directory, first_argument = map(os.fsdecode, words[:3])
    target = words[3]
    take_variables(variables)
    for fd, stream in enumerate(STREAMS):
        if kind_of_stream(fd) != stream_kinds[fd] and stream():
            reopen(stream(), fd)

    arguments = list(map(os.fsdecode, command))
    sys.argv[:] = ARGUMENTS[:] = [mode or os.fsdecode(target), *arguments[int(first_argument):]]
    if hasattr(sys, "orig_argv"):
        sys.orig_argv[:] = arguments
    if HAS_OWN_DIRECTORY:
        sys.path.insert(directory_index, directory)
    if mode == "-c":
        target += b"\n"
    elif not mode:
        if not target.startswith(b"/"):
            target = os.getcwdb() + b"/" + target
        main: "Any" = sys.modules["__main__"]
        main.__file__ = os.fsdecode(target)
        main.__cached__ = None
        main.__loader__ = importlib.SourceFileLoader("__main__", main.__file__)
        sys.path_importer_cache[main.__file__] = None

    seed_numpy()
    if threading := sys.modules.get("threading"):
        threading.main_thread()._native_id = os.getpid()
    return (target,)


def keep_source(code: "CodeType", source: str) -> None:
    """From 3.13 on, a traceback shows the lines of `-c`."""
    if sys.version_info >= (3, 13):
        linecache = sys.modules["linecache"]
        key = code if hasattr(linecache, "_interactive_cache") else "<string>"
        linecache._register_code(key, source, "<string>")


def flush(stream: "Any") -> bool:
    """If it fails, Python's own flush will fail in the same way, and report that."""
    try:
        if stream is not None and not getattr(stream, "closed", False):
            stream.flush()
    except BaseException as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        stream.flush = BoundMethod(throw, error)
        return False
    return True


def after_exit_handlers() -> None:
    """Python's own flush comes next, but an early end would not learn that it had failed."""
    global is_flushed
    streams = [each() for each in STREAMS[1:]]
    if is_ending and streams == [getattr(sys, name, None) for name in ("stdout", "stderr")]:
        is_flushed = all(map(flush, streams))


def free_own_modules() -> None:
    """Does for the job's modules what Python is about to do for all."""
    for name in "stdin", "stdout", "stderr":
        setattr(sys, name, getattr(sys, f"__{name}__", None))
    own = [MODULES.popitem() for _ in range(len(MODULES) - module_count)]
    own += [(name, MODULES.pop(name)) for name in ("__mp_main__", "__main__") if name in MODULES]
    dropped = []
    while own:
        name, module = own.pop()
        if isinstance(module, type(sys)):
            dropped.append((name, _weakref.ref(module)))
        del module
    gc.collect()
    MODULES.update((name, kept()) for name, kept in dropped if kept() is not None)


class EarlyEnd:
    """Exits in the midst of Python's own finalisation, and so saves most of a fork's cost.

    It stands in for `sys.__interactivehook__`, the last thing that Python frees before the modules.
    If the job leaves nothing with a finalizer, the template's modules need not be taken apart.
    """

    def __init__(self) -> None:
        self.hook = getattr(sys, "__interactivehook__", lambda: None)

    def __call__(self) -> None:
        self.hook()

    def __del__(self) -> None:
        if is_flushed and may_end_early:
            free_own_modules()
            # These are the objects that the job made, unless it has frozen them too.
            alive = gc.get_objects()
            if id(young_object) in map(id, alive) and not has_finalizer(alive):
                if not has_own_callback(alive) and all(flush(each()) for each in STREAMS[1:]):
                    exit_now()
        gc.unfreeze()
