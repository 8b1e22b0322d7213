import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["models", "stream", "trainer", "cli"]


def imported_layers(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import would hide its layer"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (name.split(".")[1] for name in names if name.startswith("moodwire."))


def test_every_form_of_import_is_seen():
    source = "import moodwire.cli.app\nfrom moodwire import trainer\n"
    source += "def late():\n    from moodwire.stream.step import Step\n"
    assert list(imported_layers(source)) == ["cli", "trainer", "stream"]


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_point_one_way(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    paths = list((ROOT / layer).rglob("*.py"))
    assert paths
    upward = [
        f"{path.relative_to(ROOT)} imports {imported}"
        for path in paths
        for imported in imported_layers(path.read_text("utf-8"))
        if imported not in allowed
    ]
    assert upward == []
