// Hierarchical breadth-first search, as `plan` does it with its default options.

const MOST_PLANS = 4000, FEWEST_PLANS = 200, PLANNING_MILLISECONDS = 2500;
const GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2;

/** A seeded linear congruential generator, so that the same clicks show the same numbers. */
function seededRandom() {
  let state = 1;
  return () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}

/** `neighbours` are where each node leads, and `sources` are the nodes that lead to it. */
function directed(neighbours) {
  const sources = neighbours.map(() => []);
  neighbours.forEach((others, near) => others.forEach((far) => sources[far].push(near)));
  return { neighbours, sources };
}

function graphOf({ edges, barred, size }) {
  const neighbours = range(size).map(() => []);
  edges.forEach((state, end) => barred[end] || neighbours[state].push(edges[end ^ 1]));
  return directed(neighbours);
}

/** The graph of each level, states first. All but the last have `clusterOf`, and `links`: the
 * arcs from each cluster to each other. */
function stackOf(graph, levels) {
  const stack = [{ ...graph }];
  levels.forEach((labels, depth) => {
    const level = stack[depth];
    level.clusterOf = depth ? [] : labels;
    if (depth) levels[depth - 1].forEach((node, state) => (level.clusterOf[node] = labels[state]));
    level.links = range(countClusters(labels)).map(() => new Map());
    level.neighbours.forEach((others, near) => {
      const own = level.clusterOf[near], links = level.links[own];
      for (const far of others) {
        const cluster = level.clusterOf[far];
        if (cluster === own) continue;
        if (!links.has(cluster)) links.set(cluster, []);
        links.get(cluster).push([near, far]);
      }
    });
    stack.push(directed(level.links.map((links) => [...links.keys()])));
  });
  return stack;
}

/** A uniform one of the shortest routes inside the goal's cluster, or null if there is none. */
function shortestRoute({ sources, clusterOf }, start, goal, random) {
  const found = new Map([[goal, { distance: 0, routes: 1, next: null }]]);
  for (const [node, { distance, routes }] of found) {
    if (node === start) {
      const path = [start];
      while (path.at(-1) !== goal) path.push(found.get(path.at(-1)).next);
      return path;
    }
    for (const other of sources[node]) {
      if (clusterOf && clusterOf[other] !== clusterOf[goal]) continue;
      const known = found.get(other);
      if (!known) {
        found.set(other, { distance: distance + 1, routes, next: node });
      } else if (known.distance === distance + 1) {
        known.routes += routes; // each next node is kept in proportion to its routes
        if (random() * known.routes < routes) known.next = node;
      }
    }
  }
  return null;
}

/** A route at one level and the ends of its bridges, or null if a search fails. */
function drawRoute(stack, depth, start, goal, random) {
  const level = stack[depth], { clusterOf } = level;
  const above = clusterOf
    ? drawRoute(stack, depth + 1, clusterOf[start], clusterOf[goal], random)?.path : [null];
  if (!above) return null;
  const path = [], subgoals = new Set();
  let entry = start;
  for (const [place, cluster] of above.entries()) {
    const arcs = place + 1 < above.length ? level.links[cluster].get(above[place + 1]) : null;
    const [near, far] = arcs ? arcs[Math.floor(random() * arcs.length)] : [goal, null];
    const leg = shortestRoute(level, entry, near, random);
    if (!leg) return null;
    for (const node of leg) path.push(node);
    if (arcs) subgoals.add(near).add(far);
    entry = far;
  }
  return { path, subgoals };
}

/** Counts of what simulated plans do, over the posterior. `extend` adds to them for a moment. */
class Plans {
  constructor(posterior, graph, start, goal) {
    Object.assign(this, { posterior, graph, start, goal, random: seededRandom() });
    this.count = this.fallbacks = this.milliseconds = 0;
    this.routes = new Map();
    this.firstMoves = new Map();
    this.subgoals = new Map();
    this.moves = new Map(); // by lower state × size + higher state
    this.stacks = new Map();
    this.isPossible = shortestRoute(graph, start, goal, this.random) !== null;
    let total = 0;
    this.totals = posterior.rows.map((row) => (total += posterior.weight(row)));
  }

  get isDone() {
    const isTired = this.milliseconds > PLANNING_MILLISECONDS && this.count >= FEWEST_PLANS;
    return !this.isPossible || !this.totals.length || this.count >= MOST_PLANS || isTired;
  }

  extend(milliseconds) {
    const began = performance.now();
    while (!this.isDone && performance.now() - began < milliseconds) this.addPlan();
    this.milliseconds += performance.now() - began;
  }

  addPlan() {
    const { graph, start, goal, random, posterior } = this, { size } = posterior.world;
    // Multiples of the golden ratio cover the rows evenly, however early the counting stops.
    const spot = ((this.count + 0.5) * GOLDEN_RATIO) % 1;
    const row = posterior.rows.at(this.totals.findIndex((total) => total > spot));
    const stack = this.stacks.get(row) ?? stackOf(graph, posterior.run.hierarchies[row]);
    if (this.stacks.size * size < 1e6) this.stacks.set(row, stack);
    const plan = drawRoute(stack, 0, start, goal, random);
    const path = plan?.path ?? shortestRoute(graph, start, goal, random);
    this.count += 1;
    this.fallbacks += plan ? 0 : 1;
    tally(this.routes, path.join(), 1);
    tally(this.firstMoves, path[1], 1);
    for (const state of plan?.subgoals ?? []) {
      if (state !== start && state !== goal) tally(this.subgoals, state, 1);
    }
    for (let step = 1; step < path.length; step++) {
      const from = path[step - 1], to = path[step];
      tally(this.moves, Math.min(from, to) * size + Math.max(from, to), 1);
    }
  }
}
