"""Where the class of `method: "module:Class"` lies, which version it has, and importing it.

Finding a class and its version runs none of its code.
"""

import ast
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module, invalidate_caches, metadata, util
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any, Self

from conceptgrid.engine.memo import Memo
from conceptgrid.errors import InputError, suggest
from conceptgrid.fingerprint import file_digest
from conceptgrid.store.atomic import is_disk_full, is_passing


@dataclass(frozen=True)
class UserClass:
    method: str
    """As the config gives it: "module:Class"."""
    version: dict[str, str]
    """The versions of its installed packages; or else the digests of its files, by module."""
    folder: str | None = None
    """The folder that holds its module, unless Python finds that by itself."""

    @classmethod
    def find(cls, method: str, folders: Iterable[Path], memo: Memo) -> Self:
        """Look for the module in `folders`, and then wherever Python does."""
        module, folders = method.partition(":")[0], list(folders)
        for folder in folders:
            if _file_of(module, folder):
                return cls(method, _digests(module, folder), str(folder.resolve()))
        if version := _importable_version(module, memo):
            return cls(method, version)
        near = [path.stem for folder in folders for path in folder.glob("*.py")]
        raise InputError(
            f"concepts.algorithms: the method {method} needs the module {module!r}, which is not "
            f"installed, and is no file in {' or '.join(map(str, dict.fromkeys(folders)))}. "
            + (suggest(module, near) if near else "Install it, or put it beside the config.")
        )

    def unchanged_in(self, folders: Iterable[Path]) -> Self:
        """Find the same version of the class again, or refuse. Its files may have been moved."""
        module = self.method.partition(":")[0]
        if self.folder is None:
            if _importable_version(module, Memo(write=False)) == self.version:
                return self
        else:
            for folder in (*folders, Path(self.folder)):
                if _digests(module, folder) == self.version:
                    return replace(self, folder=str(folder.resolve()))
        raise InputError(
            f"The code of the method {self.method} is missing, or is not what it was when the run "
            "began. Put that version back, or repeat your `conceptgrid run` command."
        )

    def load(self) -> Any:
        """Import the class, which runs its module."""
        module, _, name = self.method.partition(":")
        with self.running("while it was imported"):
            if self.folder:
                _SourceFinder.install(Path(self.folder), self.version)
            found = import_module(module)
        if not isinstance(kind := getattr(found, name, None), type):
            known = [key for key, value in vars(found).items() if isinstance(value, type)]
            raise InputError(f"The module {module} has no class {name!r}. {suggest(name, known)}")
        return kind

    @contextmanager
    def running(self, when: str) -> Iterator[None]:
        """Within it, an error of the user's code is reported with the line that it came from."""
        try:
            yield
        except (InputError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            if is_disk_full(error) or is_passing(error):
                raise
            files = {str(_file_of(name, Path(self.folder or ""))) for name in self.version}
            own = [x for x in traceback.extract_tb(error.__traceback__) if x.filename in files]
            place = f"{own[-1].filename}, line {own[-1].lineno}: " if own else ""
            cause = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(".")
            raise InputError(
                f"{place}The method {self.method} failed {when}, with {cause}. "
                "Mend its code or its `settings`."
            ) from error


def _file_of(module: str, folder: Path) -> Path | None:
    """Return the module's file in a folder. Python's own modules cannot be replaced."""
    if module.partition(".")[0] in sys.stdlib_module_names:
        return None
    base = folder.joinpath(*module.split("."))
    return next((x for x in (base / "__init__.py", base.with_suffix(".py")) if x.is_file()), None)


def _digests(module: str, folder: Path) -> dict[str, str]:
    """Digest a module's file, and those in the same folder that it imports, however indirectly."""
    found: dict[str, str] = {}
    due = [module]
    while due:
        name = due.pop()
        if name and name not in found and (file := _file_of(name, folder)):
            found[name] = file_digest(file)
            due += (name.rpartition(".")[0], *_imports(name, file))
    return found


def _imports(module: str, file: Path) -> Iterator[str]:
    """Yield every name in a file's import statements that may be a module."""
    try:
        tree = ast.parse(file.read_bytes(), str(file))
    except (SyntaxError, ValueError) as error:
        line, cause = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise InputError(f"{file}, line {line}: {cause}. Mend the file.") from None
    package = module.split(".")[: None if file.name == "__init__.py" else -1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) + 1 - node.level] if node.level else []
            base = ".".join(filter(None, [*parents, node.module]))
            yield from (base, *(f"{base}.{alias.name}".lstrip(".") for alias in node.names))


def _importable_version(module: str, memo: Memo) -> dict[str, str]:
    """Give the version of a module that Python finds by itself, or nothing if it finds none."""
    top = module.partition(".")[0]
    spec = None if top == "__main__" else util.find_spec(top)  # A job has another main program.
    if spec is None or isinstance(spec.loader, _SourceLoader):
        return {}
    place = Path(next(iter(spec.submodule_search_locations or ()), spec.origin or ""))
    libraries = {sysconfig.get_path("purelib"), sysconfig.get_path("platlib")}
    if str(place.parent) not in libraries and not place.parent.name.endswith("-packages"):
        # An editable package, or one on PYTHONPATH, changes while its version stays.
        return _digests(module, place.parent)
    # Listing the packages takes a second. Installing any changes the folder's time.
    key = ("packages", top, str(place.parent), place.parent.stat().st_ctime_ns)
    names = memo.get(key, lambda: metadata.packages_distributions().get(top, []))
    return {name: metadata.version(name) for name in names} or _digests(module, place.parent)


class _SourceLoader(SourceFileLoader):
    """Neither reads nor writes cached bytecode, which misses an edit within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


@dataclass(frozen=True)
class _SourceFinder(MetaPathFinder):
    """Imports a method's files as they are now, whatever this process has imported before."""

    folder: Path
    modules: dict[str, str]

    @classmethod
    def install(cls, folder: Path, modules: dict[str, str]) -> None:
        finder = cls(folder, modules)
        if sys.meta_path[0] == finder:
            return
        sys.meta_path[:] = [finder, *(x for x in sys.meta_path if not isinstance(x, cls))]
        for name in modules:
            sys.modules.pop(name, None)
        # Folders without an __init__.py are found on the path, as is all by joblib's workers.
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
        invalidate_caches()

    def find_spec(self, fullname: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if fullname not in self.modules or not (file := _file_of(fullname, self.folder)):
            return None
        loader = _SourceLoader(fullname, str(file))
        return util.spec_from_file_location(fullname, file, loader=loader)
