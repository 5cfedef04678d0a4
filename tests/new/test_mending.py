"""`new` and `repair` against an index on the loopback, with real installs and imports."""

import json
import subprocess
from datetime import date
from pathlib import Path
from unittest.mock import Mock

import pytest
from click.testing import CliRunner
from packaging.requirements import Requirement

from install import InstallError
from pinbook.locks import pins
from pinbook.main import pinbook
from pinbook.new import builds, folder, proving, repairing
from pinbook.new.hints import hints_for
from pinbook.new.index import releases_of
from pinbook.new.needs import facts, needs_of
from pinbook.new.packages import guess, infer_packages
from pinbook.new.proving import NOT_INSTALLED, RAN, Outcome, Problem
from pinbook.new.reading import read_tutorial
from pinbook.new.settling import Wish, settle
from pinbook.project import RecipeFolder
from pinbook_shared.errors import InputError
from pinbook_shared.manifest import Script, read_manifest

DAY = date(2024, 1, 1)


def new(*options):
    arguments = ["new", "mine", "--from", "tutorial.py", "--as-of", str(DAY), *options]
    return CliRunner().invoke(pinbook, arguments)


def locked():
    return pins(Path("mine/locks/script.txt"))


def settled(*requirements):
    return settle(Wish(Script("script/a.py", "3.11", str(DAY), [*requirements]), ("3.11",)))


def test_an_undeclared_need_is_added_and_a_missing_name_moves_its_package(releases, script):
    releases.release("seaborn", "1.0", "2022-01-01", "import six\nold = 1")
    releases.release("seaborn", "2.0", "2023-12-01", "import six")
    releases.release("six", "1", "2020-01-01")
    script("import seaborn as sns\nopen('ran', 'w')\nsns.old")
    result = new()
    assert result.exit_code == 0, result.output
    assert locked() == ["seaborn==1.0", "six==1"]
    assert "six, for ModuleNotFoundError: No module named 'six'" in result.stdout
    assert "seaborn==1.0, for AttributeError" in result.stdout
    assert not list(Path().rglob("ran"))


def test_what_cannot_be_mended_is_named_and_not_called_made(releases, script):
    releases.release("seaborn", "1.0", "2022-01-01", "raise OSError('libodd.so.3: cannot open')")
    script("print(1)\nimport seaborn")
    result = new()
    assert result.exit_code == 1
    assert "tutorial.py, line 2: OSError: libodd.so.3: cannot open" in result.stderr
    assert "Made" not in result.output
    assert locked() == ["seaborn==1.0"]


def test_a_faulty_page_gets_sure_cures_and_leaves_the_search_to_repair(releases, script):
    releases.release("seaborn", "1.0", "2022-01-01", "import six\nold = 1")
    releases.release("seaborn", "2.0", "2023-12-01", "import six")
    releases.release("six", "1", "2020-01-01")
    script("```python\nimport seaborn as sns\nsns.old\nself.size = 1\n```\n", "post.md")
    arguments = ["new", "mine", "--from", "post.md", "--as-of", str(DAY), "--without", "ipykernel"]
    result = CliRunner().invoke(pinbook, arguments)
    assert (result.exit_code, locked()) == (1, ["seaborn==2.0", "six==1"])
    assert "Correct it there, then run `pinbook repair mine`" in result.stderr
    assert "No package or release" not in result.stderr


def test_a_release_from_long_before_the_day_is_first_moved_forward(releases, script):
    for version, day in [("0.9", "2019-01-01"), ("1.0", "2020-01-01"), ("2.0", "2024-06-01")]:
        releases.release("seaborn", version, day, "" if version == "1.0" else "wanted = 1")
    script("import seaborn as sns\nsns.wanted")
    assert (new().exit_code, locked()) == (0, ["seaborn==2.0"])


def test_a_release_whose_build_tools_clash_is_only_one_failed_try(releases, monkeypatch):
    said = (
        "no install\nFailed to download and build `a==1`\n  cause: Failed to resolve requirements"
    )
    monkeypatch.setattr(proving, "ensure_script_venv", Mock(side_effect=InstallError(said)))
    monkeypatch.setattr(proving, "script_locks", lambda *_: [])
    monkeypatch.setattr(proving, "script_venv", lambda _: Path("absent"))
    assert proving.prove("mine", None, []).stage == proving.NOT_INSTALLED


def test_a_guess_is_installed_only_once_it_is_accepted(releases, script):
    releases.release("gadget", "1.0", "2022-01-01")
    script("import gadget")
    refused = new()
    assert (refused.exit_code, Path("mine").exists()) == (2, False)
    assert "A GUESS" in refused.stdout
    assert (new("--yes").exit_code, locked()) == (0, ["gadget==1.0"])


def test_a_guess_needs_a_release_of_that_day_that_holds_the_module(releases):
    releases.release("newcomer", "1", "2024-06-01")
    releases.release("hollow", "1", "2020-01-01", files={"other/hollow.py": ""})
    releases.release("utils", "1", "2020-01-01")
    assert [guess(name, DAY) for name in ("newcomer", "hollow", "utils", "absent")] == [None] * 4


def test_a_missing_release_moves_alone_with_only_what_it_forces(releases):
    for version, day in [("1", "2023-01-01"), ("2", "2024-02-01"), ("3", "2024-03-01")]:
        releases.release("base", version, day)
        releases.release("bystander", version, day)
    releases.release("late", "1", "2024-06-01", requires=["base>=2", "bystander"])
    releases.release("late", "2", "2024-07-01")
    plan = settled("late")
    assert plan.versions == {"late": "1", "base": "2", "bystander": "1"}
    assert "late 1, of 2024-06-01: the index lacks those of 2024-01-01" in plan.changes


def test_a_yanked_release_is_kept_and_a_deleted_one_gets_its_neighbour(releases):
    releases.yank(releases.release("pulled", "1", "2023-01-01"))
    for version in ("1.8", "2.6", "3.0"):
        releases.release("gappy", version, "2023-01-01")
    assert settled("pulled", "gappy==2.1").versions == {"pulled": "1", "gappy": "2.6"}


def test_a_release_far_older_than_the_day_is_not_locked_in_silence(releases):
    releases.release("stuck", "1", "2020-01-01")
    releases.release("stuck", "2", "2023-01-01", requires=["deleted"])
    (change,) = settled("stuck").changes
    assert change.startswith("stuck 1 is from 2020-01-01, long before")


def test_an_old_pin_gets_the_dependencies_of_its_own_time(releases):
    releases.release("frame", "1.0", "2020-01-01", requires=["part"])
    releases.release("frame", "2.0", "2021-01-01", requires=["part"])
    releases.release("part", "1", "2020-06-01")
    releases.release("part", "2", "2023-01-01")
    assert settled("frame==1.0").versions == {"frame": "1.0", "part": "1"}


def test_a_real_release_whose_metadata_uv_rejects_is_locked():
    script = Script("script/a.py", "3.7", "2019-04-01", ["pandas"])
    assert builds.resolved(script)["pandas"] == "0.24.2"


def test_an_index_that_does_not_answer_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", "http://me:hunter2@127.0.0.1:9/simple")
    with pytest.raises(InstallError, match=r"127\.0\.0\.1 does not answer") as raised:
        releases_of("unasked")
    assert "hunter2" not in str(raised.value)


def test_the_table_limits_what_does_not_go_together(releases):
    releases.release("jinja2", "2.11", "2020-01-01", requires=["markupsafe"])
    releases.release("markupsafe", "2.0", "2021-01-01")
    releases.release("markupsafe", "2.1", "2022-01-01")
    assert settled("jinja2").versions["markupsafe"] == "2.0"


def test_every_row_of_the_table_can_apply():
    for need in facts().needs:
        when = Requirement(need.when)
        bounds = [clause.version for clause in when.specifier]
        version = next(when.specifier.filter([*bounds, "0.0.1"]))
        assert need in [row for row, _ in needs_of({when.name: version}, need.uses, [when.name])]


def test_the_cpu_variant_takes_torchs_cpu_build_and_the_cuda_variant_its_own(releases, cpu_torch):
    releases.release("torch", "2.1.0", "2023-10-01", requires=["nvidia_cublas"])
    for name in ("nvidia-cublas", "numpy"):
        releases.release(name.replace("-", "_"), "1", "2020-01-01")
    releases.listings["nvidia-cublas"] = releases.listings["nvidia_cublas"]
    cpu_torch("2.1.0")
    plan = settled("torch")
    script = builds.with_builds(plan.script, plan.versions)
    assert builds.resolved(script) == {"numpy": "1", "torch": "2.1.0+cpu"}
    assert "nvidia-cublas" in builds.resolved(script, "cuda")


@pytest.mark.parametrize(
    ("listed", "encoding", "expected"),
    [
        ("numpy==1.0  # old\nscipy==1.0\n-e .\n", "utf-8", ["numpy==1.0", "scipy==2.0.1"]),
        ("NumPy==1.0\r\n", "utf-16", ["numpy==1.0", "scipy==2.0.1"]),
        ("numpy>=0.5", "utf-8-sig", ["scipy==2.0.1"]),
        ("numpy==1.0\nscipy==0.1", "utf-8", ["scipy==2.0.1"]),
    ],
)
def test_saved_output_and_a_list_above_say_which_releases(
    listed, encoding, expected, releases, script, notebook
):
    for version in ("1.0", "2.0"):
        releases.release("numpy", version, "2022-01-01")
        releases.release("scipy", version, "2022-01-01")
    script(listed, "requirements.txt", encoding)
    content = json.loads(notebook("import numpy, scipy as sp\nprint(sp.__version__)").read_text())
    content["cells"][1]["outputs"] = [{"output_type": "stream", "name": "x", "text": "2.0.1+cpu"}]
    script("", "LICENSE")
    tutorial = read_tutorial(script(json.dumps(content), "ch1/lesson.ipynb"), "3.11")
    hints = hints_for(tutorial, infer_packages(tutorial, "3.11", DAY), DAY)
    assert sorted(str(hint.requirement) for hint in hints) == expected


@pytest.mark.parametrize("cure", ["tabulate==1", "nothing"])
def test_repair_keeps_what_mends_the_run_and_else_changes_nothing(
    cure, releases, script, monkeypatch
):
    releases.release("pandas", "2.3", "2022-01-01")
    releases.release("tabulate", "1", "2020-01-01")
    script("import pandas")
    new()
    error = "ImportError: Missing optional dependency 'tabulate'."

    def run(recipe, options):
        return Outcome(RAN, [] if cure in locked() else [Problem(error)])

    monkeypatch.setattr(repairing, "_run", run)
    monkeypatch.setattr(repairing, "require_fresh", lambda environment: None)
    monkeypatch.setattr(repairing, "write_lock", folder.write_lock)
    before = Path("mine/recipe.toml").read_text()
    result = CliRunner().invoke(pinbook, ["repair", "mine"])
    after = Path("mine/recipe.toml").read_text()
    if cure == "nothing":
        assert (result.exit_code, after, locked()) == (1, before, ["pandas==2.3"])
    else:
        assert result.exit_code == 0, result.output
        assert read_manifest(Path("mine/recipe.toml")).script.requirements == ["pandas", "tabulate"]
        assert after.replace('    "tabulate",\n', "") == before


def test_pip_lines_for_what_cannot_be_had_and_is_not_imported_are_dropped(releases, script):
    releases.release("six", "1", "2020-01-01")
    script("# !pip install gone lost\nimport six")
    result = new()
    assert (result.exit_code, locked()) == (0, ["six==1"])
    assert "no gone: it does not install" in result.stdout


def test_repair_takes_no_package_that_only_the_scripts_output_names(releases, script, monkeypatch):
    releases.release("pandas", "2.3", "2022-01-01")
    script("import pandas")
    new()
    ran = subprocess.CompletedProcess([], 1, "Failed to build `pandas==2.3`")
    monkeypatch.setattr(repairing.subprocess, "run", lambda *_, **__: ran)
    assert repairing._run(RecipeFolder(Path("mine")), []).stage == NOT_INSTALLED
    ran.stdout = "Failed to build `stranger==1`"
    with pytest.raises(InputError, match="did not start"):
        repairing._run(RecipeFolder(Path("mine")), [])
