import pytest
from run_one_notebook import execute


@pytest.fixture
def run(tmp_path, monkeypatch, root):
    """Run a notebook from an unrelated folder. Returns the HTML and Markdown that it shows."""
    monkeypatch.chdir(tmp_path)

    def run(name, **parameters):
        notebook = execute(root / f"notebooks/{name}.ipynb", "out.ipynb", parameters)
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        assert not [output for output in outputs if output.output_type == "stream"]
        return "\n".join(output.data.get(kind, "") for output in outputs for kind in ("text/html", "text/markdown"))

    return run
