"""The pinned openai-gpt, as a folder that `from_pretrained` reads without asking the model hub."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pinbook_shared.files import cache_dir, remove

from . import recipe

MODEL = "openai-gpt"


def pretrained_folder(fetch: Callable[[str], Path] | None = None) -> Path:
    """Download each file once, check it against recipe.toml, and link to it by the hub's name."""
    sources = recipe.manifest.sources
    folder = cache_dir("derived", "mindnlp-gpt", str(sources[f"{MODEL}/weights"].sha256))
    folder.mkdir(parents=True, exist_ok=True)
    links = {}
    for name, source in sources.items():
        if name.startswith(f"{MODEL}/"):
            file = fetch(name) if fetch else source.fetch()
            # Relative, since a container sees the cache at another path.
            link = folder / source.url.rpartition("/")[2]
            links[link] = Path(os.path.relpath(file.resolve(), folder.resolve()))
    for found in folder.iterdir():
        # `from_pretrained` would read a stray file too, such as added_tokens.json.
        if not (found.is_symlink() and found.readlink() == links.get(found)):
            remove(found)
    for link, target in links.items():
        with suppress(FileExistsError):
            link.symlink_to(target)
    return folder
