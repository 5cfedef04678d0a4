import os
import subprocess
import sys

CODE = """
import numpy as np
from mindspore_augment.fast.colour import mean_luma
print(mean_luma(np.full((2, 2), 0x070707, np.uint32)), len(mean_luma.stats.cache_hits))
"""


def run_kernel(cache):
    variables = {**os.environ, "PINBOOK_CACHE": str(cache), "NUMBA_CACHE_DIR": ""}
    return subprocess.check_output([sys.executable, "-c", CODE], env=variables, text=True).split()


def test_a_second_process_does_not_compile(tmp_path):
    assert [run_kernel(tmp_path), run_kernel(tmp_path)] == [["7", "0"], ["7", "1"]]
    assert list(tmp_path.glob("derived/kernels/**/*.nbc"))


def test_kernels_work_where_the_cache_cannot_be_written():
    assert run_kernel(os.devnull)[0] == "7"
