"""Runs before a wrapped script, under its Python: 3.6 or newer, with only the standard library.

As each library is imported, this seeds it or sends its windows to files. It imports none itself.
"""

import atexit
import functools
import itertools
import os
import random
import re
import shutil
import sys
from pathlib import Path
from typing import Any

# Taken away, so that worker processes do not all draw the same random numbers.
SEED = os.environ.pop("PINBOOK_SCRIPT_SEED", "")
FIGURES = Path(os.environ.get("PINBOOK_SCRIPT_FIGURES", ""))
WINDOWED = re.compile("tk|qt|gtk|wx|macosx|webagg|nbagg", re.IGNORECASE)
CHINESE_FONTS = ["SimHei", "Microsoft YaHei", "SimSun", "KaiTi", "FangSong", "Arial Unicode MS"]
ESCAPE_KEY, NO_KEY = 27, -1

numbers = itertools.count(1)


def next_figure(ending: str = ".png") -> str:
    FIGURES.mkdir(exist_ok=True)
    return str(FIGURES / f"{next(numbers):03d}{ending}")


def do_nothing(*_: Any, **__: Any) -> None:
    pass


def avoid_windows(matplotlib: Any) -> None:
    use = matplotlib.use

    @functools.wraps(use)
    def use_unless_windowed(*arguments: Any, **options: Any) -> None:
        if not WINDOWED.search(str(arguments[0] if arguments else options)):
            use(*arguments, **options)

    matplotlib.use = use_unless_windowed


def supply_chinese_fonts(font_manager: Any) -> None:
    """Tutorials ask for the fonts of Windows and macOS. Without one, Chinese is drawn as boxes."""
    fonts = font_manager.fontManager.ttflist
    for name in sorted(set(CHINESE_FONTS) - {font.name for font in fonts}):
        file = os.environ["PINBOOK_SCRIPT_FONT"]
        fonts.append(font_manager.FontEntry(fname=file, name=name, weight=400, size="scalable"))


def keep_figures(pyplot: Any) -> None:
    savefig = pyplot.Figure.savefig

    def mark_as_kept(figure: Any) -> None:
        figure.pinbook_kept, figure.stale = True, False

    @functools.wraps(savefig)
    def save_and_copy(figure: Any, *arguments: Any, **options: Any) -> None:
        savefig(figure, *arguments, **options)
        name = arguments[0] if arguments else options.get("fname")
        if isinstance(name, (str, Path)):
            ending = options.get("format") or pyplot.rcParams["savefig.format"]
            for file in filter(Path.is_file, [Path(name), Path(f"{name}.{ending}")]):
                shutil.copyfile(str(file), next_figure(f"-{file.name[-60:]}"))
                mark_as_kept(figure)

    def keep(figure: Any, *_: Any, **__: Any) -> None:
        # In interactive mode Matplotlib redraws by itself, so `stale` tells nothing.
        is_new = figure.stale or pyplot.isinteractive() or not hasattr(figure, "pinbook_kept")
        if is_new and (figure.axes or figure.images or figure.texts):
            savefig(figure, next_figure())
            mark_as_kept(figure)

    def keep_open_figures() -> None:
        for manager in sys.modules["matplotlib._pylab_helpers"].Gcf.get_all_fig_managers():
            keep(manager.canvas.figure)

    def show(block: Any = None, **_: Any) -> None:
        keep_open_figures()
        if block or (block is None and not pyplot.isinteractive()):
            pyplot.close("all")  # As the reader would close the windows, to let the script go on.

    pyplot.Figure.savefig = save_and_copy
    if "inline" not in os.environ.get("MPLBACKEND", ""):  # There the notebook gets the figures.
        pyplot.Figure.show, pyplot.show, pyplot.pause = keep, show, do_nothing
        atexit.register(keep_open_figures)


def keep_opencv_windows(cv2: Any) -> None:
    cv2.imshow = lambda _, image: cv2.imwrite(next_figure(), image)
    cv2.waitKey = lambda delay=0: NO_KEY if delay > 0 else ESCAPE_KEY
    cv2.namedWindow = cv2.resizeWindow = cv2.moveWindow = do_nothing
    cv2.destroyWindow = cv2.destroyAllWindows = do_nothing


def keep_pillow_windows(module: Any) -> None:
    module.Image.show = lambda image, *_, **__: image.convert("RGBA").save(next_figure())


def draw_inline(shell: Any) -> None:
    """`%matplotlib notebook`, `widget` and `qt` need a browser or a screen."""
    enable = shell.InteractiveShell.enable_matplotlib
    shell.InteractiveShell.enable_matplotlib = lambda self, gui=None: enable(self, "inline")


def seed_with(*names: str) -> Any:
    """Call the first of these functions that this release of the library has."""

    def seed(module: Any) -> None:
        for name in names:
            try:
                function = functools.reduce(getattr, name.split("."), module)
            except AttributeError:
                continue
            function(int(SEED))
            return

    return seed


AFTER_IMPORT = {
    "matplotlib": avoid_windows,
    "matplotlib.font_manager": supply_chinese_fonts,
    "matplotlib.pyplot": keep_figures,
    "cv2": keep_opencv_windows,
    "PIL.Image": keep_pillow_windows,
    "IPython.core.interactiveshell": draw_inline,
    "numpy.random": seed_with("seed"),
    "torch": seed_with("manual_seed"),
    "tensorflow": seed_with("random.set_seed", "set_random_seed"),
    "paddle": seed_with("seed"),
    "mindspore": seed_with("set_seed"),
}


class AfterImport:
    """An import hook that leaves the finding to the others, and acts once the module has run."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in AFTER_IMPORT:
            return None
        others = [x for x in sys.meta_path if x is not self and hasattr(x, "find_spec")]
        spec: Any = next(filter(None, (x.find_spec(name, path, target) for x in others)), None)
        # Each file has a loader of its own, which can be changed with no harm to other modules.
        if spec and getattr(spec.loader, "name", None) == name and "site-packages" in spec.origin:
            execute = spec.loader.exec_module

            def execute_and_act(module: Any) -> None:
                execute(module)
                AFTER_IMPORT[name](sys.modules.get(name, module))

            spec.loader.exec_module = execute_and_act
        return spec


if SEED:
    random.seed(int(SEED))
    sys.meta_path.insert(0, AfterImport())
