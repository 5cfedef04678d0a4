"""Have torch put large tensors in huge pages. It reads the setting once, when it is imported.

On large graphs, half of a step's time goes into the system's handing out of small pages. Only the
recipe asks for this: it starts every tensor on a new page, which a list of graphs would pay for.
"""

import os

if os.access("/sys/kernel/mm/transparent_hugepage", os.F_OK):
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
