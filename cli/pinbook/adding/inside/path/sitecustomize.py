"""Put the layers after the locked packages, so that a locked version always wins."""

import os
import site

for folder in filter(None, os.environ.get("PINBOOK_LAYER_SITES", "").split(os.pathsep)):
    site.addsitedir(folder)
