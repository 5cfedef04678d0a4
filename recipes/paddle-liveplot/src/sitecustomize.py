"""Two libraries that must load before Paddle, also in a script that begins with `import paddle`.

Python imports this at start-up in the recipe's image and venv, and nowhere else.
"""

import os

# Paddle 2.6.2, the CUDA build, exports a zlib of its own. The system's, if loaded later, binds to
# half of it and crashes.
import zlib  # noqa: F401

if os.uname().machine == "aarch64":
    import ctypes

    # Loaded after Paddle's other libraries, it "cannot allocate memory in static TLS block".
    # Paddle's guide for Ascend uses LD_PRELOAD, which would reach every other program too.
    ctypes.CDLL("libgomp.so.1", ctypes.RTLD_GLOBAL)
