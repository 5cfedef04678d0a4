"""What a tutorial imports, installs and opens. It is parsed, never run.

parso does the parsing, since it reads past what this Python does not know.
"""

import ast
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import parso
from stdlibs import stdlib_module_names

from pinbook_shared.console import note
from pinbook_shared.errors import InputError, printable
from pinbook_shared.script.source import is_notebook, read_as_notebook

from .cells import split_cell
from .evidence import folders_above, repository_root, saved_day, saved_python, saved_versions
from .import_map import is_well_known
from .pages import is_page, read_page
from .pip_lines import PipLine, pip_lines, shell_words
from .uses import Use, UseFinder

PYTHON_2_SYNTAX = re.compile(r"\s*(print|exec)\s+[^\s(=]|\s*except\s+[\w.]+\s*,\s*[a-z]\w*\s*:")
PYTHON_2_MODULES = {
    *("BaseHTTPServer", "ConfigParser", "HTMLParser", "Queue", "SimpleHTTPServer", "StringIO"),
    *("Tkinter", "__builtin__", "cPickle", "cStringIO", "httplib", "urllib2", "urlparse"),
}
RUNS_COMMANDS = {"system", "run", "call", "check_call", "check_output", "Popen", "popen"}
RUNS_COMMANDS |= {"getoutput", "run_line_magic", "magic"}
MAGIC_IMPORTS = re.compile(r"%?(?:(matplotlib|pylab)\b|(?:re)?load_ext\s+([\w.]+))")
IPYTHONS_EXTENSIONS = {"autoreload", "storemagic"}
RUNS_FILE = re.compile(r"(?:%?run|python[\d.]*)\s+(?:-\w\s+)*['\"]?([^'\"\n]+?\.(?:py|ipynb))\b")
ASYNC_AS_NAME = re.compile(r"\basync(?=\s*=)")  # As in PyTorch's cuda(async=True).
# An image is built without these.
NEVER_COPIED = re.compile(r"\..*|__pycache__|runs")
MAX_PATH_BYTES = 250
IMPORTS = {"import_name", "import_from"}
IMPORTS_BY_NAME = {"import_module", "__import__"}
TAKES_PATHS = {"append", "insert", "extend", "join", "Path"}
BRANCHES = {"try_stmt", "if_stmt", "funcdef"}


class NeedsOldestPython(InputError):
    """Its syntax is that of Python 3.6 alone."""


@dataclass
class Tutorial:
    file: Path
    needs_ipython: bool = False
    oldest_minor: int = 6
    """The first Python 3.N that has its syntax."""
    imports: set[str] = field(default_factory=set)
    """Dotted names, without the tutorial's own modules."""
    uses: list[Use] = field(default_factory=list)
    own_modules: dict[Path, Path] = field(default_factory=dict)
    """Each with the place where the script will find it: its own, or one beside the script."""
    module_folders: set[Path] = field(default_factory=set)
    """Where else it looks for modules, from its own folder."""
    extends_path: bool = False
    files_run: set[Path] = field(default_factory=set)
    """By `%run` or `!python`, from its own folder, or by a relative import."""
    commands: list[str] = field(default_factory=list)
    pip_lines: list[PipLine] = field(default_factory=list)
    strings: set[str] = field(default_factory=set)
    """Its quoted text, some of which names its data."""
    attributes: set[str] = field(default_factory=set)
    """And the keywords of its calls."""
    saved_day: date | None = None
    saved_python: str | None = None
    saved_versions: dict[str, str] = field(default_factory=dict)

    @cached_property
    def folder(self) -> Path:
        return self.file.absolute().parent.resolve()

    @cached_property
    def root(self) -> Path | None:
        return repository_root(self.folder / self.file.name)

    @cached_property
    def reach(self) -> list[Path]:
        """Its folder, and those above it from which files may be taken."""
        folders = list(folders_above(self.folder / self.file.name))
        return folders[: folders.index(self.root) + 1] if self.root else folders[:2]

    def near(self, home: Path, path: Path) -> Path | None:
        """Where a relative path leads from `home`, if that is within reach."""
        place = Path(os.path.normpath(home / path))
        return place if place.is_relative_to(self.reach[-1]) else None


def read_tutorial(file: Path, python: str) -> Tutorial:
    """Also reads the user's files that it imports or runs, and those that they do."""
    if file.suffix.lower() != ".py" and not _has_cells(file):
        raise InputError(
            f"{file}: --from takes a .py script, an .ipynb notebook, or a page (.md, .html, .txt)"
        )
    tutorial = Tutorial(file, needs_ipython=_has_cells(file))
    written = _read_file(file, tutorial, python, is_certain=True)
    if not _has_cells(file) and file.stem in _top_names(tutorial.imports):
        raise InputError(f"{file} would import itself in place of {file.stem}. Rename the file")
    read = {tutorial.folder / file.name}
    while unread := sorted(_reached_files(tutorial, written, python) - read):
        read.update(unread)
        certain = {use.top for use in tutorial.uses if use.is_certain}
        for module in unread:
            names = {module.stem, *module.parts[len(tutorial.reach[-1].parts) : -1]}
            # One that a run may never come to may be anything, such as Python 2.
            with nullcontext() if names & certain else suppress(InputError):
                written |= _read_file(module, tutorial, python, is_certain=bool(names & certain))
    tutorial.own_modules.pop(tutorial.folder / file.name, None)
    tutorial.imports = {name for name in tutorial.imports if name.split(".")[0] not in written}
    tutorial.uses = [use for use in tutorial.uses if use.top not in written]
    return tutorial


def _reached_files(tutorial: Tutorial, own_names: set[str], python: str) -> set[Path]:
    """A package is copied whole, but only the files that are imported say what it needs."""
    run = (tutorial.near(tutorial.folder, path) for path in tutorial.files_run)
    reached = {file for file in run if file and file.is_file()}
    for name in _top_names(tutorial.imports):
        for folder, place in _module_folders(tutorial, name, python):
            if modules := _own_module(folder, name, python):
                own_names.add(name)
                tutorial.own_modules.update((x, place / x.relative_to(folder)) for x in modules)
                for parts in (each.split(".") for each in tutorial.imports):
                    if parts[0] == name:
                        reached.update(filter(Path.is_file, _files_of(folder, parts)))
                break
    for file in reached:
        tutorial.own_modules.setdefault(file, file)
    return reached


def _module_folders(tutorial: Tutorial, name: str, python: str) -> Iterator[tuple[Path, Path]]:
    """Where a module may lie, each with the folder in which the script will look for it."""
    for path in (Path(), *sorted(tutorial.module_folders)):
        if folder := tutorial.near(tutorial.folder, path):
            yield folder, folder
    # The author had installed the repository's own package, or named its folder in some other way.
    if (tutorial.root or tutorial.extends_path) and name not in stdlib_module_names(python):
        for folder in (*tutorial.reach[1:], tutorial.reach[-1] / "src"):
            if not is_well_known(name) or _is_namesake(tutorial, folder / name):
                yield folder, tutorial.folder


def _is_namesake(tutorial: Tutorial, package: Path) -> bool:
    """A course's own package with a known one's name: not its source, nor notes about it."""
    parts = (each.split(".") for each in (*tutorial.imports, *map(str, tutorial.uses)))
    wanted = {each[1] for each in parts if each[0] == package.name and each[1:]}
    held = {x.stem for x in package.glob("*.py")} | {
        x.parent.name for x in package.glob("*/__init__.py")
    }
    is_published = any((tutorial.reach[-1] / x).exists() for x in ("setup.py", "pyproject.toml"))
    is_home = tutorial.folder.is_relative_to(package)
    return bool(wanted) and wanted <= held and not (is_published or is_home)


def _files_of(folder: Path, parts: list[str]) -> Iterator[Path]:
    yield folder.joinpath(*parts, "__init__.py")
    for count in range(1, len(parts) + 1):
        yield folder.joinpath(*parts[:count], "__init__.py")
        yield folder.joinpath(*parts[: count - 1], f"{parts[count - 1]}.py")


def relative_path(text: str) -> Path | None:
    """The path from the script's folder that quoted text may mean, as in cwd + '/data'."""
    if not is_plain(text) or len(text.encode()) > MAX_PATH_BYTES:
        return None
    path = Path(os.path.normpath(text.lstrip("/")))
    names = [part for part in path.parts if part != os.pardir]
    return path if path.parts and not any(map(NEVER_COPIED.fullmatch, names)) else None


def is_plain(name: str) -> bool:
    """Unlike str.isprintable, this allows the wide space of Chinese keyboards."""
    return printable(name) == name and "\n" not in name


def _has_cells(file: Path) -> bool:
    return is_notebook(file) or is_page(file)


def _top_names(imports: set[str]) -> set[str]:
    return {name.partition(".")[0] for name in imports}


def _own_module(folder: Path, name: str, python: str) -> list[Path]:
    if (folder / f"{name}.py").is_file():
        return [folder / f"{name}.py"]
    # A folder without __init__.py is a package only where no installed one has that name.
    is_taken = name in stdlib_module_names(python) or is_well_known(name)
    if (folder / name / "__init__.py").is_file() or not is_taken:
        return sorted(path for path in (folder / name).rglob("*.py") if path.is_file())
    return []


def _read_file(file: Path, tutorial: Tutorial, python: str, *, is_certain: bool) -> set[str]:
    """Returns the names of the modules that it writes as it runs."""
    written, has_code = set(), False
    notebook = read_page(file) if is_page(file) else read_as_notebook(file)
    finder = UseFinder()
    if str(saved_python(notebook)).startswith("2."):
        note(printable(f"{file} was written for Python 2, where 1 / 2 is 0. Check its results."))
    for number, source in enumerate(notebook.cells, 1):
        if source.cell_type != "code":
            tutorial.pip_lines += pip_lines(source.source, is_command=False)
            continue
        has_code |= bool(source.source.strip())
        code = source.source
        if python == "3.6":
            code = ASYNC_AS_NAME.sub("async_", code)
        if re.search(r"^get_ipython\(\)\.", code, re.MULTILINE):  # As Jupyter exports a notebook.
            tutorial.needs_ipython = True
        if _syntax_error(code):
            cell = split_cell(code)
            code = cell.python
            written |= {cell.written_module} if cell.written_module else set()
            tutorial.needs_ipython |= bool(cell.commands)
            for command in cell.commands:
                _read_command(command, tutorial)
        place = f"{file}, cell {number}" if _has_cells(file) else str(file)
        _check_syntax(code, place, is_strict=not _has_cells(file), python=python)
        while _syntax_error(code, tutorial.oldest_minor) and not _syntax_error(code):
            tutorial.oldest_minor += 1
        _read_tree(parso.parse(code, version="3.10"), tutorial, place, file)
        # What failed for the author too is not meant to work.
        has_failed = any(
            output.get("output_type") == "error" for output in source.get("outputs", [])
        )
        if not (has_failed or _syntax_error(code)):
            shown = place.replace(str(file), file.name)
            finder.read(_parse(code), shown, is_certain=is_certain)
    if file != tutorial.file:  # A module of helpers has functions that this tutorial never calls.
        tutorial.uses += [use for use in finder.uses() if use.is_import or use.is_certain]
    elif has_code:
        tutorial.uses += finder.uses()
        tutorial.saved_day, tutorial.saved_python = saved_day(notebook), saved_python(notebook)
        tutorial.saved_versions = saved_versions(notebook, finder.modules())
    else:
        raise InputError(f"{file} holds no code")
    return written


def _parse(code: str, minor: int = sys.version_info.minor) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(code, feature_version=(3, minor))


def _syntax_error(code: str, minor: int = sys.version_info.minor) -> SyntaxError | None:
    try:
        _parse(code, minor)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxError(str(error))
    return None


def _check_syntax(code: str, place: str, *, is_strict: bool, python: str) -> None:
    """A notebook's cell may be one of IPython's many other forms, so only Python 2 stops it."""
    if not (error := _syntax_error(code)):
        return
    where = f"{place}, line {error.lineno or 1}"
    if "Missing parentheses in call" in error.msg or PYTHON_2_SYNTAX.match(error.text or ""):
        raise _python_2(where)
    if ASYNC_AS_NAME.search(error.text or ""):
        raise NeedsOldestPython(
            f"{where}: `async` is a name only up to Python 3.6. Add --python 3.6"
        )
    may_be_newer = int(python.split(".")[1]) > sys.version_info.minor
    if is_strict and not may_be_newer:
        raise InputError(f"{where}: this is not valid Python {python}: {error.msg}")


def _python_2(where: str) -> InputError:
    return InputError(
        f"{where}: this is Python 2, and pinbook runs Python 3.6 or newer. "
        "Convert the file first, for example with 2to3"
    )


def _read_command(command: str, tutorial: Tutorial) -> None:
    tutorial.commands.append(command)
    tutorial.pip_lines += pip_lines(command, is_command=True)
    if "install" not in command:
        tutorial.strings.update(shell_words(command))
    for path in filter(None, map(relative_path, RUNS_FILE.findall(command))):
        tutorial.files_run.add(path)
        tutorial.module_folders.add(path.parent)
    if listed := re.match(r"%watermark.*(?:-\w*p|--packages) +['\"]?([\w,]+)", command):
        tutorial.imports.update(filter(None, listed[1].split(",")))  # It imports each of them.
    if magic := MAGIC_IMPORTS.match(command):
        tutorial.imports.update({magic[1] or magic[2]} - IPYTHONS_EXTENSIONS)


def _read_tree(tree: Any, tutorial: Tutorial, place: str, file: Path) -> None:
    for node in _walk(tree):
        if node.type in IMPORTS and getattr(node, "level", None):
            home = file.absolute().parent.joinpath(*[os.pardir] * (node.level - 1))
            for path in _imported_paths(node):
                tutorial.files_run.update(_files_of(home, [part.value for part in path]))
        elif node.type in IMPORTS:
            names = {".".join(part.value for part in path) for path in _imported_paths(node)}
            if _top_names(names) & PYTHON_2_MODULES and not node.search_ancestor(*BRANCHES):
                raise _python_2(f"{place}, line {node.start_pos[0]}")
            tutorial.imports |= names
        elif node.type == "trailer" and node.children[0] == ".":
            tutorial.attributes.add(node.children[1].value)
        elif node.type == "argument" and node.children[1] == "=":
            tutorial.attributes.add(node.children[0].get_code(include_prefix=False))
        elif node.type == "trailer" and node.children[0] == "(":
            _read_call(node, tutorial)
        elif node.type in ("string", "fstring"):
            tutorial.strings.add(_text(node))
            tutorial.pip_lines += pip_lines(_text(node), is_command=False)
        if not hasattr(node, "children") and "pip" in node.prefix:  # Its comments.
            tutorial.pip_lines += pip_lines(node.prefix, is_command=False)


def _imported_paths(node: Any) -> list[Any]:
    return node.get_paths() or [node.get_from_names()]


def _read_call(call: Any, tutorial: Tutorial) -> None:
    function = call.get_previous_leaf()
    if function.value not in {*RUNS_COMMANDS, *IMPORTS_BY_NAME, *TAKES_PATHS, "main"}:
        return
    code = call.parent.get_code(include_prefix=False)
    words = [_text(node) for node in _walk(call) if node.type in ("string", "fstring")]
    if code.startswith("sys.path."):
        words += [os.pardir] if "pardir" in code else []
        tutorial.module_folders.update(filter(None, map(relative_path, [*words, "/".join(words)])))
        tutorial.extends_path = True
    elif function.value in TAKES_PATHS:
        tutorial.strings.add("/".join(words))
    elif function.value in IMPORTS_BY_NAME:
        tutorial.imports.update(word for word in words[:1] if re.fullmatch(r"\w[\w.]*", word))
    elif words[:1] == ["install"] and "pip" in code[:4]:
        _read_command(" ".join(["pip", *words]), tutorial)
    elif function.value in RUNS_COMMANDS and ("pip" in code or "magic" in function.value):
        _read_command(" ".join(words), tutorial)


def _text(string: Any) -> str:
    code = string.get_code(include_prefix=False)
    quoted = re.fullmatch(r"""\w*('{3}|"{3}|'|")(.*)\1""", code, re.DOTALL)
    return quoted[2] if quoted else code


def _walk(tree: Any) -> Iterator[Any]:
    """Every node, in the order of the text."""
    pending = [tree]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(getattr(node, "children", []))
