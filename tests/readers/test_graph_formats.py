import gzip
import json

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers import load_world
from hierarchy_ppl.readers import source as source_module

YED_GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="y">
<key id="d" for="node" yfiles.type="nodegraphics"/><graph edgedefault="undirected">
<node id="n0"><data key="d"><y:ShapeNode><y:Geometry x="1" y="2"/><y:NodeLabel>a</y:NodeLabel>
</y:ShapeNode></data></node><node id="n1" yfiles.foldertype="group"><graph>
<node id="n1::n0"><data key="d"><y:ShapeNode><y:NodeLabel>b</y:NodeLabel></y:ShapeNode></data>
</node><node id="n2"><data key="d"><y:ShapeNode><y:NodeLabel>c</y:NodeLabel></y:ShapeNode></data>
</node><edge source="n1::n0" target="n2"/></graph></node>
<edge source="n0" target="n1::n0"/></graph></graphml>"""
YED_GML = """Creator "yFiles"\nVersion "2.2"\ngraph [ hierarchic 1 directed 1
node [ id 0 label "a" graphics [ x 1.0 y 2.0 fill "#FFCC00" ] ] node [ id 1 label "b" gid 3 ]
node [ id 2 label "c" ] node [ id 3 label "box" isGroup 1 ]
edge [ source 0 target 1 graphics [ Line [ point [ x 1 ] point [ x 2 ] ] ] ]
edge [ source 1 target 2 ] ]"""
NAMED = '[{"id": "a"}, {"id": "b"}, {"id": "c"}]'
BY_POSITION = '[{"source": 0, "target": 1}, {"source": 1, "target": 2}]'
PATHS = {
    "semicolons.csv": "sep=;\r\nMy map;\r\n\r\n SOURCE ; Target;\r\na;b;\r\n;;\r\nb;c;\r\n",
    "pandas.csv": ",source,target\n0,a,b\n1,b,c\n",
    "reordered.tsv": "\ufeffRoutes from here\nFrom A to B\nTo\tFrom\nb\ta\nc\tb\n",
    "numpy.txt": "# source target\na b\nb c\n",
    "bare.csv": "a, b\rb, c\r",
    "comments.edgelist": "#####\n# edges from a to c\n#####\na\tb\nb c # last\n",
    "networkx.edgelist": "a b {'weight': np.float64(2.0), 'kind': 'x y'}\nb c {}\n",
    "joined.csv": "source,target\na,b\n\ufeffsource,target\nb,c\n",
    "yed.graphml": YED_GRAPHML,
    "yed.gml": YED_GML,
    "unnamed_gml.txt": YED_GML,
    "old.json": f'{{"graph": [], "nodes": {NAMED}, "links": {BY_POSITION}}}',
    "d3.json": f'{{"nodes": {NAMED.replace("id", "name")}, "links": {BY_POSITION}}}',
    "typed.json": '{"nodes": ["a", "b", "c"], "edges": [["a", "b"], ["b", "c"]]}',
}
COUNTED = "my world\n4 2\n1 2\n2 3\n2\n1 3\n-1 2\n1\n2 -0.5\n1\n4 1\n"
MAZE = "#####\n#S  #\n#.#G#\n#####\n"


@pytest.mark.parametrize("name", PATHS)
def test_every_spelling_gives_the_same_path(save, load, name):
    for path in (save(name, PATHS[name]), save(f"{name}.gz", gzip.compress(PATHS[name].encode()))):
        assert load(path)[0].edges == (("a", "b"), ("b", "c"))


@pytest.mark.parametrize("name", ["yed.gml", "yed.graphml"])
def test_yed_positions_and_groups(save, load, name):
    world, said = load(save(name, PATHS[name]))
    assert world.graph.nodes["a"]["pos"] == (1.0, 2.0)
    assert world.num_states == 3
    assert "1 group node" in said


def test_costs_are_floats_and_the_smallest_is_kept(save, load):
    text = "source;target;minutes;line\na;b;2,5;red\nb;a;1,5;blue\nb;c;NA;red\nc;d;3;\n"
    world, said = load(save("costs.csv", text))
    assert [data for *_, data in world.graph.edges(data=True)] == [
        {"minutes": 1.5, "line": "red"},
        {"line": "red"},
        {"minutes": 3.0},
    ]
    assert said.count("Inference ignores") == 1


def test_gml_numbers_as_igraph_writes_them(save, load):
    text = "graph [ node [ id 007 size NaN ] node [ id 7 ] edge [ source 007 target 7 w 1e-05 ] ]"
    assert load(save("igraph.gml", text))[0].graph["007"]["7"] == {"w": 1e-05}


def test_gephi_directions(save, load):
    text = "Source,Target,Type,Id\na,b,Directed,0\nb,a,Directed,1\nc,b,Directed,2\nc,d,Undirected,3"
    world, said = load(save("gephi.csv", text))
    assert world.one_way == (("c", "b"),)
    assert len(said.splitlines()) == 1


def test_repeated_labels_give_way_to_ids(save, load):
    world, said = load(
        save("twins.gml", 'graph [ node [ id 1 label "a" ] node [ id 2 label "a" ] ]')
    )
    assert world.nodes == ("1", "2")
    assert "named by id" in said


@pytest.mark.parametrize(
    ("rows", "states", "warning"),
    [
        ("Old Mill,b\nOld\u00a0Mill,c", 4, "look-alike"),
        ("Quay,b\nquay.,c", 4, "look-alike"),
        ("1,2\n1.0,3", 4, "'1' and '1.0'"),
        ("1E+00,2\n2E+00,1", 4, "2 pairs of look-alike"),
        ("1,2\n3,4\n4,NaN", 5, "among numbered states, such as 'NaN'"),
    ],
)
def test_likely_slips_are_kept_and_pointed_out(save, load, rows, states, warning):
    world, said = load(save("slips.csv", f"source,target\n{rows}"))
    assert world.num_states == states
    assert warning in said


def test_counted_format_and_added_tables(save, load):
    world, said = load(
        save("counted.txt", COUNTED),
        tasks=save("tasks.csv", "start,goal\n1,3"),
        rewards=save("rewards.csv", "state,reward\n4,7"),
        hidden=save("hidden.csv", "source,target\n3,4"),
    )
    assert world.tasks == [("1", "3", 2)]
    assert world.rewards == (("2", -0.5), ("4", 7.0))
    assert world.hidden == (("4", "1"), ("3", "4"))
    assert "1 task with a random" in said


@pytest.mark.parametrize("title", ["", "\n\n", "My maze\n\n", "# a maze\n"])
def test_maze(save, load, title):
    world, said = load(save("maze.txt", title + MAZE))
    assert world.nodes == ((1, 1), (1, 2), (1, 3), (2, 1), (2, 3))
    assert (len(world.edges), world.graph.graph["maze"]) == (4, True)
    assert world.graph.nodes[2, 3] == {"pos": (3.0, -2.0), "mark": "G"}
    assert ("Skipped 1 line" in said) == bool(title.strip())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "source,target\na,b\n\nc\n", "line 4: The target is missing"),
        ("a.csv", "source,target\nQuay 1, 2,b\n", "line 2: .*quotes"),
        ("a.csv", 'source,target\na,b\n"c,d\ne,f\n', "line 3: A quoted cell"),
        ("a.csv", "here,there\na,b\nb,c\n", "line 1: Cannot tell"),
        ("a.csv", "0,1,0,0,0\n1,0,1,0,0\n", "line 1: .* is not an edge"),
        ("a.csv", "source,target\nCafé,b\n".encode("cp1252"), "line 2: .*--encoding"),
        ("a.csv", "source,target\na,b\n".encode("utf-16-le"), "--encoding"),
        ("a.csv", " \n", "empty"),
        ("a.csv.gz", gzip.compress(b"source,target\na,b\n", mtime=0)[:-9], "Cannot read"),
        ("a.xlsx", b"PK", "Save the sheet as CSV"),
        ("a.txt", "Old Mill Quay\nOld Mill Pier\n", "line 1: .* is not an edge"),
        ("a.txt", "1 2\n2 3\n3\n", "line 3"),
        ("a.txt", "ring 3\n3 3\n1 2\n2 3\n", "line 2: .*3 edges"),
        ("a.txt", "ring\n3 1\n1 4\n", "line 3: State 4"),
        ("a.txt", "ring\n3 1\n1 2\n2 3\n", "line 4: Expected the number of tasks"),
        ("a.txt", "huge\n3000000 0\n", "limited"),
        ("a.txt", "#####\n#..#\n#####\n", "line 2: This row"),
        ("a.gml", "graph [\nnode [ id 1 ]\nedge [ source 1 target 2 ] ]", "line 3: .*'2'"),
        ("a.gml", "graph [\nnode [ id 1 ]\nnode [ id 1 ] ]", "line 3: Two nodes"),
        ("a.gml", "graph [\nnode [ id 1", "line 2: .*never closed"),
        ("a.gml", "graph [ " * 2000, "nested"),
        ("a.graphml", "\n<graphml>\n<graph>\n</graphml>", "line 4: .*XML"),
        ("a.graphml", '<graphml><graph><edge source="a"/></graph></graphml>', "edge 1: .*target"),
        ("a.json", '{"nodes": [],\n"edges": [}', "line 2"),
        ("a.json", "[" * 100_000, "cannot be read"),
        ("a.json", '{"nodes": ["\\ud800"], "edges": []}', "cannot be read"),
        ("a.json", '{"nodes": [1, 2], "edges": [[0, 1]]}', "edge 1: .*'0'"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_refusals_name_the_place(save, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load_world(save(name, content))


def test_sources_encodings_and_size_limit(save, monkeypatch):
    path = save("wide.csv", "source,target\nCafé,北門\n".encode("utf-16"))
    assert load_world(path, encoding="utf-16").nodes == ("Café", "北門")
    with pytest.raises(InputError, match="--encoding 'klingon'"):
        load_world(path, encoding="klingon")
    with pytest.raises(InputError, match="Did you mean schapiro"):
        load_world("shapiro")
    with pytest.raises(InputError, match="Cannot read"):
        load_world(path.parent)
    monkeypatch.setattr(source_module, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="limited to 100 bytes"):
        load_world(save("big.csv.gz", gzip.compress(b"a,b\n" * 1000)))


WRITERS = {
    "gml": lambda graph: "\n".join(nx.generate_gml(graph)),
    "graphml": lambda graph: "\n".join(nx.generate_graphml(graph)),
    "json": lambda graph: json.dumps(nx.node_link_data(graph, edges="links")),
}
NAMES = st.text("ab01 .,;#[]<&\"'\\é北", min_size=1, max_size=5)


@pytest.mark.parametrize("suffix", WRITERS)
@given(st.lists(st.tuples(NAMES, NAMES, st.floats(-1e9, 1e9)), min_size=1, max_size=6))
def test_what_networkx_writes_is_read_back(save, load, suffix, edges):
    graph = nx.Graph()
    graph.add_weighted_edges_from(edges)
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    world, _ = load(save(f"written.{suffix}", WRITERS[suffix](graph)))
    assert world.nodes == tuple(graph)
    assert world.graph.adj == graph.adj


@given(st.lists(st.text("#.", min_size=4, max_size=4), min_size=1, max_size=5))
def test_a_maze_is_a_grid_without_its_walls(save, load, rows):
    rows.append("#..#")
    grid = nx.grid_2d_graph(len(rows), 4)
    grid.remove_nodes_from([(row, column) for row, column in grid if rows[row][column] == "#"])
    assert load(save("grid.txt", "\n".join(rows)))[0].graph.adj == grid.adj


@settings(max_examples=400)
@given(
    st.sampled_from([*PATHS.items(), ("counted.txt", COUNTED), ("maze.txt", MAZE)]),
    st.integers(0, 1000),
    st.integers(0, 30),
    st.text('[]{}"<>#,;\n\t -0.9ax²', max_size=3),
)
def test_a_damaged_file_loads_or_is_refused_by_name(save, load, sample, start, length, patch):
    name, text = sample
    start %= len(text)
    path = save(name, text[:start] + patch + text[start + length :])
    try:
        assert load(path)[0].num_states > 0
    except InputError as error:
        assert str(error).startswith(str(path))


def test_a_different_number_each_way_is_kept(save, load):
    rows = "".join(f"{row},Directed\n" for row in ("a,b,9", "b,a,3", "b,c,4", "c,b,4"))
    world, _ = load(save("hill.csv", "source,target,minutes,type\n" + rows))
    assert world.graph["a"]["b"] == {"minutes": 3}
    assert world.graph.graph["dearer_arcs"] == {("a", "b"): {"minutes": 9}}


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        (
            "a.json",
            '{"graph": {"edges": []},\n"nodes": ["}", 2],\n"edges": [\n["}", 2],\n\n[2, 3]]}',
            "line 6, edge 2",
        ),
        ("a.json", '\n{"links": [], "nodes": [{"id": 1},\n{"id": 1}]}', "line 3, node 2"),
        (
            "a.graphml",
            '\n<graphml><graph>\n<node id="a"/><!-- <edge/> -->\n<edge source="a" target="b"/>'
            "</graph></graphml>",
            "line 4, edge 1",
        ),
        ("a.graphml", "<graphml><graph>\n<hyperedge/></graph></graphml>", "line 2"),
    ],
)
def test_structural_faults_name_their_line(save, load, name, text, place):
    with pytest.raises(InputError, match=f"{name}, {place}: "):
        load(save(name, text))
