"""`--with` and `pip`, on wheels that the tests make. No index is asked."""

import json
import zipfile
from pathlib import Path

import pytest

from pinbook.locks import pins

WHEELS = [
    ("greeting", "1.0", "numpy"),
    ("greeting", "2.0", "numpy<1"),
    ("ancient", "1.0", "numpy<1"),
    ("numpy", "0.9", None),
    ("farewell", "1.0", "greeting"),
]
# In the current folder, this file takes the server's place, and runs cells in a kernel as it would.
AS_JUPYTERLAB = """
import json, os, nbclient, nbformat.v4
if os.path.exists("cells.json"):
    cells = [nbformat.v4.new_code_cell(code) for code in json.load(open("cells.json"))]
    nbclient.execute(nbformat.v4.new_notebook(cells=cells))
    print("".join(output.get("text", "") for cell in cells for output in cell.outputs), end="")
"""
VERSIONS = "import greeting, numpy; print(greeting.version, numpy.__version__)"


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("轮子")
    for name, version, needs in WHEELS:
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        about = {
            "METADATA": metadata + (f"Requires-Dist: {needs}\n" if needs else ""),
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
            "RECORD": "",
        }
        with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", f"version = {version!r}\ndef main(): print('I am {name}')")
            for file, text in about.items():
                wheel.writestr(f"{name}-{version}.dist-info/{file}", text)
    return {"PIP_FIND_LINKS": str(folder), "PIP_NO_INDEX": "1"}


@pytest.fixture
def shell(project, runtime, wheels):
    def run(script, *options, variables=wheels, **keywords):
        arguments = ["exec", "toy-mean", "--runtime", runtime, *options, "--", "sh", "-ec", script]
        return project(*arguments, variables=variables, **keywords)

    run("true", variables={})  # The environment itself comes from the index.
    return run


@pytest.fixture
def numpy_version(project):
    return dict(pin.split("==") for pin in pins(project.recipe / "locks" / "cpu.txt"))["numpy"]


def test_with_adds_the_newest_release_that_fits_the_lock_once(shell, numpy_version):
    script = f"python -c '{VERSIONS}'; greeting"
    first = shell(script, "--with=greeting")
    again = shell(script, "--with=greeting", variables={"PIP_NO_INDEX": "1"})
    assert first.stdout == again.stdout == f"1.0 {numpy_version}\nI am greeting\n"
    assert "No module named 'greeting'" in shell(script, status=1).stderr


def test_with_refuses_what_needs_another_version(shell):
    ran = shell("echo started", "--with=ancient", status=2)
    assert "ancient 1.0 depends on numpy<1" in ran.stderr
    assert "ancient could not be added to toy-mean" in ran.stderr
    assert ran.stdout == ""


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("NumPy<1", "the lock of toy-mean has NumPy"),
        ("--index-url=x", "takes a package's name"),
        ("./folder", "takes a package's name"),
        ("greeting-1.0-py3-none-any.whl", "takes a package's name"),
    ],
)
def test_with_names_what_it_cannot_take(project, text, cause):
    assert cause in project("exec", "toy-mean", f"--with={text}", "true", status=2).stderr


def test_pip_installs_for_the_session_and_touches_nothing_else(shell, wheels, numpy_version):
    home = Path("home").resolve()
    (home / ".config" / "pip").mkdir(parents=True)
    (home / ".config" / "pip" / "pip.conf").write_text(f"[global]\ntarget = {home}/target\n")
    before = {file: file.stat().st_mtime_ns for file in home.rglob("*")}
    script = f"""
        pip config set global.timeout 9 >&2
        pip install --user greeting >&2
        python -m pip uninstall --yes numpy >&2
        pip3 install numpy==0.9 >&2 || echo refused
        conda install greeting || uv pip install greeting || echo refused
        python -c '{VERSIONS}'
    """
    variables = {**wheels, "XDG_CONFIG_HOME": f"{home}/.config", "XDG_CACHE_HOME": str(home)}
    variables["PYTHONUSERBASE"] = str(home)

    ran = shell(script, "--online", variables=variables)

    assert ran.stdout == f"refused\nrefused\n1.0 {numpy_version}\n"
    assert {file: file.stat().st_mtime_ns for file in home.rglob("*")} == before
    assert "No module named 'greeting'" in shell(f"python -c '{VERSIONS}'", status=1).stderr


def test_pip_in_a_kernel_adds_to_what_with_added(project, runtime, wheels, numpy_version):
    Path("jupyterlab.py").write_text(AS_JUPYTERLAB)
    project("notebook", "toy-mean", "--runtime", runtime)  # Its environment comes from the index.
    cells = ["%pip install -q farewell", "!pip uninstall -qy greeting numpy ipykernel"]
    cells += ["import farewell", VERSIONS, "!farewell"]
    Path("cells.json").write_text(json.dumps(cells))

    ran = project("notebook", "toy-mean", "--runtime", runtime, "--with=greeting", variables=wheels)

    assert ran.stdout.splitlines()[-2:] == [f"1.0 {numpy_version}", "I am farewell"]


def test_a_container_with_no_network_gets_no_address_of_an_index(project, docker):
    project("exec", "toy-mean", "--runtime", docker, "true")
    variables = {"PIP_INDEX_URL": "http://user:hunter2@127.0.0.1:9/simple"}
    ran = project("exec", "toy-mean", "--runtime", docker, "env", variables=variables)
    assert "PINBOOK_RECIPE=" in ran.stdout
    assert "hunter2" not in ran.stdout


def test_a_recipes_own_sitecustomize_still_runs(project):
    file = project.recipe / "src" / "sitecustomize.py"
    file.write_text("import sys; sys.was_customized = True")
    code = "import sys; print(sys.was_customized)"
    try:
        ran = project("exec", "toy-mean", "--runtime=venv", "--", "python", "-c", code)
    finally:
        file.unlink()
    assert ran.stdout == "True\n"
