import json

import pytest

from pinbook.new.companions import companions_of
from pinbook.new.reading import read_tutorial
from pinbook_shared.errors import InputError


def files_to_copy(tutorial):
    return companions_of(tutorial, tutorial.file).files


def test_import_names_become_package_names(script, infer):
    code = (
        "import cv2, yaml, os.path\nfrom sklearn.svm import SVC\nfrom PIL import *\nimport paddle"
    )
    expected = ["opencv-python-headless", "paddlepaddle", "pillow", "pyyaml", "scikit-learn"]
    assert infer(script(code)).requirements == [*expected, "setuptools"]


def test_imports_are_found_wherever_they_stand_and_nothing_is_run(script, infer, tmp_path):
    code = f"""
open({str(tmp_path / "ran")!r}, "w")
try:
    import cPickle as pickle, numpy
except ImportError:
    import pickle
class Plot:
    def draw(self):
        if self: from scipy import stats; import tqdm.auto as bar
bars = importlib.import_module("seaborn")
note = "import torch"  # import keras
"""
    assert infer(script(code)).requirements == ["numpy", "scipy", "seaborn", "tqdm"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "name",
    ["utils", "models", "lr_utils", "numpyy", "solution", "imdb", "em", "saga", "google.cloud"],
)
def test_an_unknown_import_gets_no_package_from_the_tables(name, script, infer):
    packages = infer(script(f"from {name} import something"))
    assert (packages.requirements, packages.unknown_imports) == ([], [name])


def test_the_standard_library_is_that_of_the_scripts_python(script, infer):
    file = script("import dataclasses, imp")
    assert infer(file, "3.6").requirements == ["dataclasses"]
    assert (infer(file, "3.8").requirements, infer(file, "3.8").unknown_imports) == ([], [])
    assert infer(file, "3.12").unknown_imports == ["imp"]


def test_modules_beside_the_script_are_read_and_copied_with_its_data(script, infer):
    script("import pandas, nets.small\npandas.read_csv('数据/a b.csv')", "tqdm.py")
    script("from . import layers\nimport scipy", "nets/small.py")
    for name in ("数据/a b.csv", "img/1.png", "numpy/notes.txt", "other.csv", ".env", "unused.py"):
        script("x", name)
    file = script("import tqdm, numpy\nf'img/{1}.png', '.env', '.', '..', '*', '/etc/passwd', ''")

    assert infer(file).requirements == ["numpy", "pandas", "scipy"]
    copied = set(files_to_copy(read_tutorial(file, "3.8")))
    assert copied == {"tutorial.py", "tqdm.py", "nets/small.py", "数据/a b.csv", "img/1.png"}


def test_a_link_does_not_bring_the_users_other_files(script, tmp_path):
    script("", "clone/LICENSE")
    for name, target in {"a.csv": script("x", "key"), "b.csv": script("x", "clone/b")}.items():
        (tmp_path / "clone" / name).symlink_to(target)
    file = script("open('a.csv'), open('b.csv')", "clone/tutorial.py")
    assert set(files_to_copy(read_tutorial(file, "3.8"))) == {"tutorial.py", "b.csv"}


def test_a_folder_of_notes_does_not_hide_the_package_it_is_named_after(script, infer):
    script("import torch", "sklearn/lesson.py")
    assert infer(script("import sklearn")).requirements == ["scikit-learn"]


@pytest.mark.parametrize("folder", ["'./lib/nets'", "os.path.join(HERE, 'lib', 'nets')"])
def test_a_module_on_the_scripts_own_path_is_not_taken_for_a_package(folder, script, infer):
    script("import scipy", "lib/nets/arch.py")
    assert infer(script(f"sys.path.append({folder})\nimport arch")).requirements == ["scipy"]


def test_a_file_that_is_run_is_read_and_is_not_taken_for_a_package(script, notebook, infer):
    script("import layers", "src/我的 训练.py")
    script("import scipy", "src/layers.py")
    notebook("import sympy").rename("first.ipynb")
    file = notebook("%run tables.py\n!python -u 'src/我的 训练.py' -n 1", "%run ./first.ipynb")
    assert infer(file).requirements == ["ipykernel", "scipy", "sympy"]


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("open(os.getcwd() + '/data/a.txt')", "data/a.txt"),
        ("open('第一章\u3000数据.csv')", "第一章\u3000数据.csv"),
        ("glob('img/**/*.jpg', recursive=True)", "img/a/b/c.jpg"),
        ("!unzip 'my data.zip'", "my data.zip"),
        ("import words", "words/stop.txt"),
    ],
)
def test_data_is_copied_however_it_is_named(code, name, script):
    script("open(os.path.join(os.path.dirname(__file__), 'stop.txt'))", "words/__init__.py")
    data = script("x", name)
    assert files_to_copy(read_tutorial(script(code), "3.8"))[name] == data


def test_a_notebooks_magics_hide_no_import(notebook, infer):
    file = notebook(
        "%matplotlib inline\n%load_ext autoreload\nfiles = !ls \\\n -l\nimport numpy\nnumpy.sum?",
        "%%time\nfor x in 'ab':\n    !echo import torch\n    import scipy",
        "%%writefile helper.py\nimport tqdm",
        "%%html\nimport keras",
        "import helper\n%time import sympy\nls -l",
    )
    packages = infer(file)
    assert packages.requirements == ["ipykernel", "matplotlib", "numpy", "scipy", "sympy", "tqdm"]
    assert packages.unknown_imports == []


@pytest.mark.parametrize(
    ("code", "needs_ipython"),
    [
        ("!pip install numpy\nprint(1)", True),
        ("get_ipython().run_line_magic('matplotlib', 'inline')", True),
        ("print('%d'\n%len('a'))", False),
    ],
)
def test_a_script_exported_from_a_notebook_needs_ipython(code, needs_ipython, script):
    assert read_tutorial(script(code), "3.8").needs_ipython == needs_ipython


def test_what_a_library_loads_on_use_is_included(script, infer):
    packages = infer(script("import pandas, keras\npandas.read_excel('a.xls').plot()"))
    expected = ["keras", "matplotlib", "openpyxl", "pandas", "tensorflow", "xlrd"]
    assert packages.requirements == expected


@pytest.mark.parametrize(
    ("code", "package"),
    [
        ("from tqdm.notebook import tqdm", "ipywidgets"),
        ("from pandas.plotting import scatter_matrix", "matplotlib"),
        ("from scipy.misc import imread", "pillow"),
    ],
)
def test_also_where_the_name_is_imported(code, package, script, infer):
    assert package in infer(script(code)).requirements


@pytest.mark.parametrize(
    ("head", "encoding"), [("", "utf-8-sig"), ("# -*- coding: gbk -*-\r\n", "gbk"), ("", "utf-8")]
)
def test_a_script_is_read_as_python_would_read_it(head, encoding, script, infer):
    file = script(f"{head}import numpy\r\nprint('房价')\r\n", "我的 教程.PY", encoding)
    assert infer(file).requirements == ["numpy"]


def test_a_notebook_from_before_jupyter_is_read(script, infer):
    cell = {"cell_type": "code", "input": ["import numpy"], "language": "python", "outputs": []}
    old = {"nbformat": 3, "nbformat_minor": 0, "metadata": {}, "worksheets": [{"cells": [cell]}]}
    file = script(json.dumps(old), "old.ipynb", "utf-8-sig")
    assert infer(file).requirements == ["ipykernel", "numpy"]


def test_async_is_a_name_in_python_3_6(script, infer):
    file = script("x.cuda(async=True)\nimport torch")
    assert infer(file, "3.6").requirements == ["numpy", "torch"]
    with pytest.raises(InputError, match=r"line 1: .* Add --python 3\.6"):
        infer(file, "3.7")


R_NOTEBOOK = {"nbformat": 4, "cells": [], "metadata": {"kernelspec": {"language": "R"}}}


@pytest.mark.parametrize(
    ("name", "code", "encoding", "cause"),
    [
        ("a.py", "import os\nprint 'hello'", "utf-8", "line 2: this is Python 2"),
        ("a.py", "try: 1\nexcept OSError, e: 2", "utf-8", "line 2: this is Python 2"),
        ("a.py", "import urllib2", "utf-8", "line 1: this is Python 2"),
        ("a.py", "if x:\nprint(1)", "utf-8", "line 2: this is not valid Python"),
        ("a.py", "print('房价')", "gbk", "Save it as UTF-8"),
        ("a.py", "print(1)", "utf-16", "Save it as UTF-8"),
        ("a.py", "\n", "utf-8", "holds no code"),
        pytest.param("a.py", "#" * 3_000_000, "utf-8", "past the limit", id="large"),
        ("keras.py", "import keras", "utf-8", "would import itself"),
        ("a.doc", "import os", "utf-8", "takes a .py script"),
        ("a.ipynb", "<!DOCTYPE html>", "utf-8", "not a Jupyter notebook"),
        ("a.ipynb", "[]", "utf-8", "not a Jupyter notebook"),
        ("a.ipynb", '{"nbformat": 4, "metadata": {}}', "utf-8", "not a Jupyter notebook"),
        ("a.ipynb", json.dumps(R_NOTEBOOK), "utf-8", "a notebook in R"),
    ],
)
def test_a_file_that_cannot_run_is_refused_with_the_cause(name, code, encoding, cause, script):
    with pytest.raises(InputError, match=cause) as refusal:
        read_tutorial(script(code, name, encoding), "3.8")
    assert name in str(refusal.value)


def test_python_2_in_a_notebook_is_named_by_cell(notebook):
    with pytest.raises(InputError, match="cell 3, line 2: this is Python 2"):
        read_tutorial(notebook("import os", "%matplotlib inline\nprint 1"), "3.8")


def test_a_notebook_of_python_2_that_python_3_can_read_gets_a_warning(notebook, capsys):
    file = notebook("print(1 / 2)")
    metadata = {"language_info": {"name": "python", "version": "2.7.12"}}
    file.write_text(json.dumps({**json.loads(file.read_text()), "metadata": metadata}))
    read_tutorial(file, "3.6")
    assert "written for Python 2" in capsys.readouterr().err


def test_only_the_imported_files_of_a_package_say_what_it_needs(script, infer):
    script("from .core import net", "kit/__init__.py")
    script("import scipy", "kit/core.py")
    script("import torch", "kit/extra.py")
    file = script("import kit")
    assert infer(file).requirements == ["scipy"]
    assert "kit/extra.py" in files_to_copy(read_tutorial(file, "3.8"))


@pytest.mark.parametrize(
    ("code", "more", "is_own"),
    [
        ("from d2l import course", "", True),
        ("from d2l import torch", "", False),
        ("import d2l", "", False),
        ("import d2l\nfrom d2l import course\nd2l.plot()", "", False),
        ("from d2l import notes", "d2l/notes/lesson.py", False),
        ("from d2l import course", "setup.py", False),
    ],
)
def test_a_repositorys_package_may_have_a_known_ones_name(script, code, more, is_own):
    for name in ("LICENSE", "d2l/__init__.py", "d2l/course.py", *more.split()):
        script("x = 1", f"book/{name}")
    tutorial = read_tutorial(script(code, "book/ch1/lesson.py"), "3.8")
    assert bool(tutorial.own_modules) == is_own


def test_files_above_the_script_come_from_its_repository_and_no_further(script):
    for name in ("LICENSE", "code/common.py", "data/a.csv", "data/b.csv", "ownkit/__init__.py"):
        script("x", f"book/{name}")
    script("private", "outside.csv")
    code = """
sys.path.append("..")
import common, ownkit
open("../../data/a.csv"), os.path.join("..", "..", "data", "b.csv"), "../../../outside.csv", "../"
"""
    file = script(code, "book/code/ch1/lesson.py")
    companions = companions_of(read_tutorial(file, "3.8"), file)
    assert companions.script == "code/ch1/lesson.py"
    assert set(companions.files) - {companions.script} == {
        *("code/common.py", "data/a.csv", "data/b.csv", "code/ch1/ownkit/__init__.py")
    }


def test_what_every_run_needs_is_told_from_what_it_may_not(script):
    code = """
import numpy as np, scipy as sp
from a.b import c
try:
    import cupy
except ImportError:
    np.guarded
def later(sp):
    return np.linalg.norm, sp.mine
np.patched = 1
if __name__ == "__main__":
    np.zeros(np.patched), c.d
"""
    uses = {str(use): use.is_certain for use in read_tutorial(script(code), "3.8").uses}
    certain = ["numpy", "scipy", "a.b.c", "numpy.zeros", "a.b.c.d"]
    assert uses == {**dict.fromkeys(certain, True), "numpy.linalg.norm": False}
