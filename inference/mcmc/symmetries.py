"""Renamings of the states that keep the graph as it is, found by individualising and refining.

A symmetric graph has many equal modes, and no search can be trusted to find them all. The method
is that of McKay and Piperno (2014), with random choices in place of a search tree.
"""

import numpy as np
from scipy import sparse

from hierarchy_ppl.inference.mcmc.groups import adjacency, frequent_tasks
from hierarchy_ppl.inference.moves.chain import NONE
from hierarchy_ppl.inference.moves.target import Array, Target

_MOST_CHOICES = 40  # states singled out in turn. Any that are still alike are paired in order
_LEAST_SHARE_MOVED = 0.25  # the other moves can stand in for a symmetry of a few states


def find_symmetries(target: Target, most: int, rng: np.random.Generator) -> Array:
    """Rows that map each state to another, each with its inverse. Unused rows are NONE.

    They keep the ends of frequent tasks too, and ignore all other data.
    """
    size, graph, tasks = target.num_states, adjacency(target), frequent_tasks(target)
    table, found = np.full((most, size), NONE, np.int32), 0
    if not most or target.has_latent_edges:
        return table
    salts = rng.integers(2**52 // size, size=size + 1).astype(float)  # their sums are exact
    ends = np.bincount(tasks[:, :2].astype(int).ravel(), np.repeat(tasks[:, 2], 2), size)
    colours = _refined(graph, np.unique(ends, return_inverse=True)[1], salts)
    if np.mean(np.bincount(colours)[colours] > 1) < _LEAST_SHARE_MOVED:
        return table
    first, edges = _random_order(graph, colours, salts, rng), target.pairs[: target.num_edges]
    keys = np.sort(np.sort(edges) @ [size, 1])
    for _ in range(most // 2):
        image = _random_order(graph, colours, salts, rng)[np.argsort(first)]
        is_symmetry = np.array_equal(np.sort(np.sort(image[edges]) @ [size, 1]), keys)
        if is_symmetry and np.mean(image != np.arange(size)) >= _LEAST_SHARE_MOVED:
            table[found], table[found + 1] = image, np.argsort(image)
            found += 2
    return table


def _random_order(
    graph: sparse.csr_array, colours: Array, salts: Array, rng: np.random.Generator
) -> Array:
    """The states by colour, once enough have been singled out to tell all apart."""
    for _ in range(_MOST_CHOICES):
        counts = np.bincount(colours)
        if counts.max() == 1:
            break
        colours = colours.copy()
        colours[rng.choice(np.flatnonzero(colours == counts.argmax()))] = len(counts)
        colours = _refined(graph, colours, salts)
    return np.argsort(colours, kind="stable")


def _refined(graph: sparse.csr_array, colours: Array, salts: Array) -> Array:
    """Split the colours until states of one colour have alike neighbours."""
    while True:
        finer = np.unique(colours + 1j * (graph @ salts[colours]), return_inverse=True)[1]
        if finer.max() == colours.max():
            return finer
        colours = finer
