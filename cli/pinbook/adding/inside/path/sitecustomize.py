"""Put the layers after the locked packages, so that a locked version always wins."""

import os
import site
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

for folder in filter(None, os.environ.get("PINBOOK_LAYER_SITES", "").split(os.pathsep)):
    site.addsitedir(folder)

# Python runs only the first file of this name, and a recipe may have one too.
further = sys.path[sys.path.index(__file__.rpartition(os.sep)[0]) + 1 :]
if (hidden := PathFinder.find_spec(__name__, further)) and hidden.loader:
    hidden.loader.exec_module(module_from_spec(hidden))
