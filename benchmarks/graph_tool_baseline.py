"""Fit graph-tool's block models. It runs in graph-tool's own Python, with nothing of ours.

Usage: graph_tool_baseline.py EDGES.npy PPBlockState|BlockState. It prints JSON.
"""

import json
import sys
import time

import graph_tool
import graph_tool.inference
import numpy as np

if __name__ == "__main__":
    graph_tool.seed_rng(1)
    np.random.seed(1)
    graph = graph_tool.Graph(directed=False)
    graph.add_edge_list(np.load(sys.argv[1]))
    began = time.perf_counter()
    kind = getattr(graph_tool.inference, sys.argv[2])
    state = graph_tool.inference.minimize_blockmodel_dl(graph, state=kind)
    seconds = time.perf_counter() - began
    print(json.dumps({"seconds": seconds, "labels": state.get_blocks().a.tolist()}))
