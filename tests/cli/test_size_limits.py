"""Every command refuses a world that is too large before it is made."""

import subprocess
import sys

import pytest

from hierarchy_ppl.cli.main import main


@pytest.fixture(autouse=True)
def no_world_can_be_made(monkeypatch):
    monkeypatch.delattr("networkx.Graph.add_node")
    monkeypatch.delattr("networkx.Graph.add_nodes_from")


@pytest.mark.parametrize(
    ("command", "most", "size"),
    [
        ("infer rooms600000", "500,000", "600,000"),
        ("infer Hanoi12", "500,000", "531,441"),
        ("infer rooms400000 --method exact", "20", "400,000"),
        ("infer rooms400000 --method paper", "2,000", "400,000"),
        ("compare rooms600000 --sweep alpha=1,2", "500,000", "600,000"),
        ("optimal rooms1900000", "1,000", "1,900,000"),
        ("probe rooms400000", "10,000", "400,000"),
        ("subgoals rooms1900000", "500,000", "1,900,000"),
        ("subgoals rooms400000 --model Solway", "1,000", "400,000"),
        ("fit t.csv --world rooms400000", "10,000", "400,000"),
        ("fit t.csv --world rooms400000 --model flat --model mcnamee_approx", "200", "400,000"),
        ("simulate rooms400000 --tasks t.csv --participants 2 --out o.csv", "10,000", "400,000"),
        ("recover rooms400000 --participants 2", "10,000", "400,000"),
        ("design rooms400000 --test 1 2", "10,000", "400,000"),
        ("design rooms400000 --search tests", "100", "400,000"),
    ],
)
def test_a_name(command, most, size, capsys):
    assert main(command.split()) == 2
    assert f"limited to {most} states, and this world has {size}." in capsys.readouterr().err


FILES = {
    "a.csv": "".join(f"{n},{n + 1}\n" for n in range(1, 1001)),
    "a.txt": "name\n1001 0\n",
    "a.net": "*Vertices 1001\n",
    "a.mtx": "%%MatrixMarket matrix coordinate pattern general\n1001 1001 5\n",
    "a.maze": "." * 1001,
    "a.json": f'{{"nodes": {list(range(1001))}, "edges": []}}',
    "a.graphml": "<graphml><graph>" + '<node id="a"/>' * 1001 + "</graph></graphml>",
    "a.gexf": "<gexf><graph><nodes>" + '<node id="a"/>' * 1001 + "</nodes></graph></gexf>",
}


@pytest.mark.parametrize("name", FILES)
def test_a_file(name, tmp_path, capsys):
    (tmp_path / name).write_text(FILES[name])
    assert main(["optimal", str(tmp_path / name)]) == 2
    assert f"{name}: Solway's model is limited to 1,000 states" in capsys.readouterr().err


def test_infer_refuses_before_it_imports_the_samplers():
    code = (
        "import sys; from hierarchy_ppl.cli.main import main;"
        "print(main(['infer', 'rooms600000']), sorted({'numba', 'numpyro'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "2 []"
