"""Fit graph-tool's block models. It runs in graph-tool's own Python, with nothing of ours.

Usage: graph_tool_baseline.py EDGES.npy PPBlockState|BlockState SEED. It prints JSON.
"""

import json
import sys
import time

import graph_tool.all as gt  # its subpackages import each other, and fail in another order
import numpy as np

if __name__ == "__main__":
    seed = int(sys.argv[3]) + 1  # graph-tool takes 0 to mean no seed
    gt.seed_rng(seed)
    np.random.seed(seed)
    graph = gt.Graph(directed=False)
    graph.add_edge_list(np.load(sys.argv[1]))
    began = time.process_time()
    kind = getattr(gt, sys.argv[2])
    state = gt.minimize_blockmodel_dl(graph, state=kind)
    seconds = time.process_time() - began
    print(json.dumps({"seconds": seconds, "labels": state.get_blocks().a.tolist()}))
