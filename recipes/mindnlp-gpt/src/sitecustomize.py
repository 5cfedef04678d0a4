"""Python imports this at start-up in the recipe's image and venv, and nowhere else.

It lets a script begin with the tutorial's own `from mindnlp... import ...` lines.
"""

import importlib.util

# The benchmark's other environment sees this folder too, and has no MindNLP.
if importlib.util.find_spec("mindnlp"):
    import mindnlp_gpt.compat  # noqa: F401
