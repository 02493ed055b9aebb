"""Graph files as other programs write them: each is read rightly, or refused by name."""

import io
import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from hierarchy_ppl.cli.main import build_parser
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers import load_world
from hierarchy_ppl.readers.formats import FORMATS

# A triangle with a tail, and a state on its own.
PAIRS = [(0, 1), (0, 2), (1, 2), (2, 3), (3, 4)]
NAMES = ["Old Inn", "Elm", "Ash", "Oak", "Yew", "Far"]
NUMBERS = list("123456")
GRAPH = nx.empty_graph(6)
GRAPH.add_edges_from(PAIRS)
MATRIX = nx.to_numpy_array(GRAPH, dtype=int)
FRAME = pd.DataFrame(MATRIX, NAMES, NAMES)


def lines(pattern, first=1):
    """A line for each edge, from its ends as numbers {0} {1} or names {a} {b}, and its row {n}."""
    return "".join(
        pattern.format(u + first, v + first, a=NAMES[u], b=NAMES[v], n=n) + "\n"
        for n, (u, v) in enumerate(PAIRS, start=1)
    )


def written(write, *arguments, **options):
    stream = io.BytesIO()
    write(stream, *arguments, **options)
    return stream.getvalue()


def assert_is_the_graph(world, names):
    assert world.nodes == tuple(names)
    assert (sorted(map(tuple, world.pairs.tolist())), world.one_way) == (PAIRS, ())


def gexf(namespace="http://www.gexf.net/1.3", edge="", default="undirected"):
    nodes = "".join(f'<node id="{n}" label="{name}"/>' for n, name in enumerate(NAMES, 1))
    edges = lines('<edge source="{0}" target="{1}" ' + edge + "/>")
    return (
        f'<gexf xmlns="{namespace}"><graph defaultedgetype="{default}"><nodes>{nodes}</nodes>\n'
        f"<edges>{edges}</edges></graph></gexf>"
    )


VERTICES = "".join(f' {n} "{name}" 0.{n} 0.5\n' for n, name in enumerate(NAMES, 1))
NAMED = nx.relabel_nodes(GRAPH, dict(enumerate(NAMES)))
BY_SUFFIX = {
    "general.mtx": (
        written(scipy.io.mmwrite, scipy.sparse.coo_array(MATRIX), symmetry="general"),
        NUMBERS,
    ),
    "dense.mtx": (written(scipy.io.mmwrite, MATRIX * 1.0), NUMBERS),
    "pattern.MTX": (
        "%%MatrixMarket matrix coordinate pattern symmetric\r\n% x\n6 6 5\n" + lines("{1} {0}"),
        NUMBERS,
    ),
    "bare.net": ("% made by hand\n*vertices 6\n*arcs\n*edges\n" + lines("{0} {1}"), NUMBERS),
    "placed.net": (
        f"*Network x\n*VERTICES 6 2\n{VERTICES}\n*EDGES 5\n" + lines("{0}\t{1} 1 c Blue"),
        NAMES,
    ),
    "networkx.net": ("\n".join(nx.generate_pajek(NAMED)), NAMES),
    "lists.net": ('*Vertices 6\n*Edgeslist\n1 2 3\n3 2 4\n*Edges :2 "x"\n4 5\n', NUMBERS),
    "matrix.net": ("*Vertices 6\n*Matrix\n" + written(np.savetxt, MATRIX).decode(), NUMBERS),
    "edges.net": (lines("{0} {1}"), NUMBERS[:5]),
    "networkx.gexf": ("\n".join(nx.generate_gexf(NAMED)), NAMES),
    "gephi.gexf": (gexf(), NAMES),
    "mutual.gexf": (gexf("http://gexf.net/1.3", 'type="mutual"', "directed"), NAMES),
    "overruled.gexf": (gexf("", 'type="undirected"', "directed"), NAMES),
    "both_ways.adjlist": ("# x\n1 2 3\n2 1 3\n \n3 1 2 4\n4 3 5\n5 4\n6\n", NUMBERS),
    "vis.json": (
        json.dumps(
            {"vertices": NUMBERS, "edges": [{"from": u + 1, "to": v + 1} for u, v in PAIRS]}
        ),
        NUMBERS,
    ),
    "write_csv.csv": ('"","V1","V2"\n' + lines('"{n}",{0},{1}'), NUMBERS[:5]),
    "write_csv2.csv": ('"";"X1";"X2"\n' + lines('"{n}";"{a}";"{b}"'), NAMES[:5]),
    "again.csv": ('"X","V1","V2"\n' + lines("{n},{0},{1}"), NUMBERS[:5]),
    "no_row_names.csv": ("V1,V2\n" + lines("{0},{1}"), NUMBERS[:5]),
    "write_table.txt": ('"V1" "V2"\n' + lines('"{n}" {0} {1}'), NUMBERS[:5]),
    "write_table.tsv": ('"from"\t"to"\n' + lines('"{n}0"\t"{a}"\t"{b}"'), NAMES[:5]),
    "pandas.csv": (pd.DataFrame(np.array(PAIRS) + 1).to_csv(), NUMBERS[:5]),
    "like_headings.csv": (lines("V{0},V{1}"), [f"V{n}" for n in range(1, 6)]),
}


@pytest.mark.parametrize("name", BY_SUFFIX)
def test_read_by_suffix(save, load, name):
    content, names = BY_SUFFIX[name]
    world, said = load(save(name, content))
    assert_is_the_graph(world, names)
    assert all("ignores 1 edge attribute: weight" in line for line in said.splitlines())


def test_row_names_under_bare_headings_are_pointed_out(save, load):
    world, said = load(save("bare.txt", "from to\n" + lines("{n} {0} {1}")))
    assert_is_the_graph(world, NUMBERS[:5])
    assert "row names" in said


MATRICES = {
    "savetxt": (written(np.savetxt, MATRIX), NUMBERS),
    "commas": (FRAME.to_csv(header=False, index=False), NUMBERS),
    "trailing": (FRAME.to_csv(header=False, index=False).replace("\n", ",\n"), NUMBERS),
    "truths": (FRAME.astype(bool).to_csv(header=False, index=False), NUMBERS),
    "gephi": (FRAME.astype(float).to_csv(sep=";", decimal=","), NAMES),
    "corner": (FRAME.to_csv(sep="\t", index_label="stop"), NAMES),
    "short header": (FRAME.to_csv(sep=" ", index_label=False), NAMES),
    "headings": (FRAME.to_csv(index=False), NAMES),
    "row names": (FRAME.to_csv(header=False), NAMES),
    "blanks": (FRAME.replace(0, np.nan).to_csv(), NAMES),
    "rows in another order": (FRAME[::-1].to_csv(), NAMES),
    "numbered rows": (FRAME.reset_index(drop=True).to_csv(), NAMES),
    "numbered": (pd.DataFrame(MATRIX).to_csv(), list("012345")),
    "R": (pd.DataFrame(MATRIX, NUMBERS, [f"V{n}" for n in NUMBERS]).to_csv(), NUMBERS),
    "R's headings": (FRAME.rename(columns={"Old Inn": "Old.Inn"}).to_csv(), NAMES),
}


@pytest.mark.parametrize("name", MATRICES)
def test_a_matrix_is_read_on_request_only(save, load, name):
    content, names = MATRICES[name]
    path = save("matrix.csv", content)
    world, said = load(path, format="matrix")
    assert_is_the_graph(world, names)
    assert said == ""
    with pytest.raises(InputError, match="give --format matrix"):
        load_world(path)


def test_a_matrix_has_weights_and_runs_from_row_to_column(save, load):
    world, _ = load(save("arcs.txt", "0 2.5 0\n2.5 0 1\n0 0 0\n"), format="matrix")
    assert (world.graph["1"]["2"], world.one_way) == ({"weight": 2.5}, (("2", "3"),))
    text = "%%MatrixMarket matrix coordinate real general\n3 3 3\n1 2 0.5\n2 3 0\n3 2 0\n"
    world, said = load(save("zeros.mtx", text))
    assert (world.num_states, world.one_way) == (3, (("1", "2"),))
    assert "2 listed values of 0" in said


def test_a_matrix_that_may_lack_a_row_is_refused(save, load):
    with pytest.raises(InputError, match="square only if"):
        load(save("cut.txt", "0 2 3\n2 0 4\n"), format="matrix")
    assert load(save("named.txt", "7 0 1\n9 1 0\n"), format="matrix")[0].edges == (("7", "9"),)


def test_pajek_keeps_places_directions_and_vertices_that_share_a_label(save, load):
    text = '*Vertices 3\n1 "a" 0.1 0.2\n2 "a"\n*Arcs\n1 2 4.5\n*Edges\n2 3\n'
    world, said = load(save("mixed.net", text))
    assert (world.nodes, world.one_way) == (("1", "2", "3"), (("1", "2"),))
    assert (world.graph.nodes["1"]["pos"], world.graph["1"]["2"]) == ((0.1, 0.2), {"weight": 4.5})
    assert "named by id" in said


def test_gexf_keeps_places_defaults_and_mixed_directions(save, load):
    text = """<gexf xmlns:viz="v"><graph><attributes class="edge">
    <attribute id="m" title="minutes" type="float"><default>2</default></attribute></attributes>
    <nodes><node id="a"><viz:position x="1" y="2"/></node><node id="b"/><node id="c"/></nodes>
    <edges><edge source="a" target="b"/><edge source="c" target="b" type="directed">
    <attvalues><attvalue for="m" value="7"/></attvalues></edge></edges></graph></gexf>"""
    world, _ = load(save("mixed.gexf", text))
    assert (world.graph.nodes["a"]["pos"], world.one_way) == ((1, 2), (("c", "b"),))
    assert [minutes for *_, minutes in world.graph.edges(data="minutes")] == [2, 7]


GRAPHML = """<?xml version="1.0" encoding="{}"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="m" for="edge" attr.name="minutes" attr.type="double"><desc/><default>2</default></key>
<graph edgedefault="undirected"><node id="Café"/><node id="b"/><node id="c"/>
<edge source="Café" target="b"/><edge source="b" target="c"><data key="m">5</data></edge>
</graph></graphml>"""


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "windows-1252", "UTF-16", "UTF-8"])
def test_graphml_declares_its_encoding_and_defaults(save, load, encoding):
    path = save("declared.graphml", GRAPHML.format(encoding).encode(encoding))
    assert list(load(path)[0].graph.edges(data="minutes")) == [("Café", "b", 2), ("b", "c", 5)]


def test_a_wrong_declaration_is_overruled_by_the_named_encoding(save, load):
    path = save("wrong.graphml", GRAPHML.format("UTF-8").encode("cp1252"))
    with pytest.raises(InputError, match=r"line 4: .*--encoding"):
        load(path)
    assert load(path, encoding="cp1252")[0].nodes[0] == "Café"


def test_graphml_that_networkx_alone_refuses_or_misreads(save, load):
    text = """<graphml><key id="n" for="node" attr.name="note"><default/></key>
    <key id="w" attr.type="int"/><graph edgedefault="directed"><node id="a"/>
    <node id="box"><graph><node id="b"/><node id="c"/></graph></node>
    <edge source="a" target="b"><data key="w"> </data><data key="line">red</data></edge>
    <edge source="b" target="c" directed="false"><data key="w">3</data></edge></graph></graphml>"""
    world, _ = load(save("loose.graphml", text))
    assert list(world.graph.edges(data=True)) == [("a", "b", {"line": "red"}), ("b", "c", {"w": 3})]
    assert (world.one_way, world.graph.nodes["a"]) == ((("a", "b"),), {})


@pytest.mark.parametrize("suffix", ["graphml", "gml", "gexf"])
def test_numbers_typed_as_strings_are_costs(save, load, suffix):
    graph = nx.Graph([("a", "b", {"length": "12.5", "code": "007"}), ("b", "c", {"length": "3"})])
    text = "\n".join(getattr(nx, f"generate_{suffix}")(graph))
    edges = load(save(f"osm.{suffix}", text))[0].graph.edges
    assert (edges["a", "b"], edges["b", "c"]) == ({"length": 12.5, "code": "007"}, {"length": 3})


def test_the_bad_cell_among_numbers_is_the_one_blamed(save, load):
    text = "from;to;km;line\na;b;1,5;1\nb;c;#VALUE!;red\nc;d;NA;blue\nd;e;4;red\n"
    world, said = load(save("cells.csv", text))
    assert [km for *_, km in world.graph.edges(data="km")] == [1.5, "#VALUE!", None, 4]
    assert world.graph["a"]["b"]["line"] == "1"
    assert "'km', such as '#VALUE!' at line 3" in said


def test_a_moving_ai_map_and_a_maze_with_its_suffix(save, load):
    grid = save("grid.map", "type octile\r\nheight 2\r\nwidth 4\r\nmap\r\n.T.W\r\nG.SO\r\n")
    world, said = load(grid)
    assert (world.nodes, said) == (((0, 0), (0, 2), (1, 0), (1, 1), (1, 2)), "")
    assert world.edges == load(save("maze.map", ".#.#\n...#\n"))[0].edges


@pytest.mark.parametrize("text", ["+-+\n| |\n+-+\n", "111\n101\n", "███\n█.█\n"])
def test_a_maze_with_other_walls_is_refused(save, load, text):
    with pytest.raises(InputError, match=r"no # wall.*--format maze"):
        load(save("other.maze", text))
    assert load(save("other.maze", text), format="maze")[0].num_states == len(
        text.replace("\n", "")
    )
    assert load(save("open.maze", "S..\n..G\n"))[1] == ""


def long_form(values, once=False):
    pairs = [(u, v) for u in range(6) for v in range(6) if u < v or not once]
    return "".join(f"{u},{v},{values[MATRIX[u, v]]}\n" for u, v in pairs)


# These are well-formed edge lists too, so the message must offer both ways out.
AMBIGUOUS = [
    ("from,to,seen\n" + long_form("01"), "every pair.*'seen'.* 20 rows"),
    ("from,to,seen\n" + long_form(["FALSE", "TRUE"], once=True), "'seen'.* 10 rows"),
    ("from,to,connected\na,b,0\nb,c,1\nc,d,maybe\n", "'connected'.* 1 row"),
    ("from,to,weight\na,b,0\nb,c,1\nc,d,0.0\n", "'weight'.* 2 rows"),
    *(("0,1\n1,2\n2,3\n3,1\n".replace(",", mark), "Cannot tell") for mark in ",;\t"),
    (long_form(["0.0", "2.5"]), "every pair.*'weight'"),
    ("from,to,value\n" + long_form(["NA", "1"]), "every pair.*'value'"),
    ("from,to,x\na,b,1\nb,c,1\na,c,0\n", "every pair.*'x'"),
    ("0 1 1\n1 0 0\n1 0 0\n", "--format matrix"),
    ("0.5,0.25,0.25\n0.1,0.8,0.1\n0.3,0.3,0.4\n", "--format matrix"),
    ("6 5\n" + lines("{0} {1}"), "line 1: .*counts"),
    ("# x\n5,5\n" + lines("{0},{1}", first=0), "line 2: .*counts"),
    ("6 6 5\n" + lines("{0} {1} 1"), "line 1: .*counts"),
    ("1 2 5\n2 1 3\n3 2 4\n4 3 5\n5 4 1\n", "--format adjlist"),
    (lines("{a}\tnear\t{b}"), "SIF"),
    ("1 x\n2 y\n3 z\n#\n1 2\n2 3\n", "TGF"),
    (lines("{n},{a},{b}"), "row names"),
    ("0,1\n" + lines("{a},{b}"), "Cannot tell"),
    ("0,1\n101,102\n102,103\n", "Cannot tell"),
    ("0,1,2\n1.0,2.0,0.5\n2.0,3.0,0.7\n3.0,4.0,1.5\n", "Cannot tell"),
    ("a,b\nc,d\nd,e\n", "Cannot tell"),
]


@pytest.mark.parametrize(("text", "message"), AMBIGUOUS, ids=[case[1] for case in AMBIGUOUS])
def test_what_only_passes_for_an_edge_list(save, load, text, message):
    path = save("unsure.txt", text)
    with pytest.raises(InputError, match=f"{message}.*--format edgelist"):
        load(path)
    assert load(path, format="edgelist")[0].edges


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("1 2\n2 3\n3 4\n", 3),
        ("1 2 3\n2 3 1\n3 1 2\n", 3),
        ("0 1 3\n1 2 4\n2 3 1\n3 0 2\n", 4),
        ("1 0 1\n2 0 1\n3 1 2\n4 1 2\n5 2 1\n", 5),
        ("1 2 1 7\n2 3 1 8\n3 4 1 9\n4 1 1 9\n", 4),
        ("1 2\n2 3\n3 1\n#\n3 4\n", 4),
        ("0,1\n1,2\n2,0\n", 3),
        ("0 1\n1 2\n", 2),
        ("source,target\n0,1\n1,2\n", 2),
        ("from,to,row\na,b,0\nb,c,1\na,c,2\n", 3),
        ("from,to,toll\na,b,0\nb,c,1\nc,d,0\n", 3),
    ],
)
def test_edge_lists_that_resemble_other_files_are_still_read(save, load, text, edges):
    assert len(load(save("plain.txt", text))[0].edges) == edges


@pytest.mark.parametrize("format", [None, "edgelist"])
@pytest.mark.parametrize(
    ("heading", "values"),
    [("connected", "01"), ("is_edge", ["FALSE", "TRUE"]), ("Link", ["", "y"])],
)
def test_a_column_that_says_which_pairs_are_joined(save, load, heading, values, format):
    some = long_form(values, once=True).replace(f"1,4,{values[0]}\n", "")
    for rows in (long_form(values), some):
        world, said = load(save("pairs.csv", f"from,to,{heading}\n{rows}"), format=format)
        assert_is_the_graph(world, list("012345"))
        assert "for no edge" in said


REFUSED = [
    ("a.gv", "digraph{a->b}", "DOT"),
    ("a.txt", '// x\nstrict graph "G" {\na -- b\n}', "not an edge"),
    ("a.sif", "a pp b\n", "SIF"),
    ("a.tgf", "1\n2\n#\n1 2\n", "TGF"),
    ("a.txt", "DL n=3\nformat = edgelist1\ndata:\n1 2\n", "not an edge"),
    ("a.txt", "c x\np edge 3 2\ne 1 2\ne 2 3\n", "not an edge"),
    ("a.txt", "nodedef>name\na\nedgedef>node1,node2\na,b\n", "not an edge"),
    ("a.txt", "[[0, 1],\n [1, 0]]", "--format"),
    ("a.txt", "1 2 3\n2 1\n3 1\n", "--format adjlist"),
    ("a.txt", "XXXX\nX..X\nXXXX\n", "not an edge"),
    ("a.txt", "# # # #\n# . . #\n# # # #\n", "spaces.*--format maze"),
    ("a.maze", "#,#,#\n#,.,#\n#,#,#\n", "separators"),
    ("a.mat", written(scipy.io.savemat, {"a": MATRIX}), "MATLAB"),
    ("a.mat", written(scipy.io.savemat, {"a": MATRIX}, format="4"), "MATLAB"),
    ("a.dat", written(np.save, MATRIX), "not a text file"),
    ("a.npz", written(np.savez, MATRIX), "NumPy"),
    ("a.bin", bytes(range(256)), "not a text file"),
    ("a.xml", '<?xml version="1.0"?><svg/>', "'svg', not GraphML"),
    ("a.graphml", GRAPHML.format("UTF-8").replace(">5<", ">x<"), "line 5, edge 2: .*'x'"),
    ("a.gexf", gexf().replace('target="5"', 'target="9"'), "line 6, edge 5: .*'9'"),
    ("a.gexf", gexf().replace('node id="6"', 'node id="5"'), "node 6: Two nodes"),
    ("a.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 2\n", "square"),
    ("a.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 3\n", "Line 3"),
    ("a.mtx", "2 2 1\n1 2\n", "not valid MatrixMarket"),
    ("a.net", "*Vertices 2\n*Edges\n1 2\n2 3\n", "line 4: '2 3'"),
    ("a.net", "*Vertices 2\n1 a\n3 b\n", "line 3: '3'"),
    ("a.net", "*Vertices 2\n*Partition x\n", r"line 2: .*\*Partition"),
    ("a.map", "type octile\nheight 2\nwidth 2\nmap\n..\n.x\n", "line 6: "),
    ("a.adjlist", "1 2\n2: 1 3\n", "line 2: "),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=[c[2] for c in REFUSED])
def test_refusals_name_the_format_and_give_no_false_advice(save, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}") as refusal:
        load_world(save(name, content))
    assert "--encoding" not in str(refusal.value)
    assert "source,target" not in str(refusal.value)


@pytest.mark.parametrize("sample", ["dense.mtx", "bare.net", "gephi.gexf"])
def test_under_another_suffix_the_opening_tells(save, load, sample):
    content, names = BY_SUFFIX[sample]
    for format in (None, sample.rpartition(".")[2].upper()):
        assert_is_the_graph(load(save("a.txt", content), format=format)[0], names)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1 0\n1 0\n0 1 0\n", "square.* 3 rows of 2 or 3 cells"),
        (",a,b\na,0,1\nc,1,0\n", "line 3: The row 'c'"),
        ("0,1\n1,x\n", "line 2: The entry 'x'"),
    ],
)
def test_a_faulty_matrix(save, text, message):
    with pytest.raises(InputError, match=message):
        load_world(save("faulty.csv", text), format="matrix")


def test_every_command_that_reads_a_world_lists_every_format():
    commands = next(a.choices for a in build_parser()._actions if isinstance(a.choices, dict))
    for command in commands.values():
        helps = {action.dest: action.help for action in command._actions}
        assert "world" not in helps or all(name in helps["format"] for name in FORMATS)
    with pytest.raises(InputError, match=r"'dot' is not read.*edgelist"):
        load_world("schapiro", format="dot")


@settings(max_examples=400, deadline=None)
@given(
    st.sampled_from([*BY_SUFFIX, *MATRICES]),
    st.sampled_from([None] * len(FORMATS) * 2 + list(FORMATS)),
    st.integers(0, 2000),
    st.integers(0, 30),
    st.text('*%"<>#,;\n -0.2a²', max_size=3),
)
def test_a_damaged_file_loads_or_is_refused_by_name(save, load, name, format, start, length, patch):
    content = (BY_SUFFIX | MATRICES)[name][0]
    text = content if isinstance(content, str) else content.decode()
    start %= len(text)
    path = save(name, text[:start] + patch + text[start + length :])
    try:
        assert load(path, format=format or ("matrix" if name in MATRICES else None))[0].nodes
    except InputError as error:
        assert str(error).startswith(str(path))
