import base64
from pathlib import Path

import nbformat
from nbclient import NotebookClient


def test_the_notebook_learns_and_leaves_one_chart_beside_its_printed_lines(tmp_path, monkeypatch):
    monkeypatch.delenv("DISABLE_PLOT", raising=False)
    notebook = nbformat.read(Path(__file__).with_name("fit_a_line.ipynb"), as_version=4)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = {cell.id: cell.get("outputs") for cell in notebook.cells}

    (chart,) = [output.data for output in outputs["train"] if output.output_type == "display_data"]
    assert base64.b64decode(chart["image/png"]).startswith(b"\x89PNG")
    printed = "".join(output.get("text", "") for output in outputs["train"])
    assert all(f"epoch {epoch}:" in printed for epoch in range(0, 500, 100))

    score = "".join(output.get("text", "") for output in outputs["score"])
    assert 1 <= float(score.rpartition("optimum:")[2]) <= 1.02
    assert (tmp_path / "cost.png").exists()
