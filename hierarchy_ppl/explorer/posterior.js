"use strict";
// The posterior as weighted hierarchies ("rows"), and its summaries given some pins.

const ARRAY_TYPES = {
  uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array,
  float32: Float32Array, float64: Float64Array,
};

/** What content.py wrote, with its arrays inflated. */
async function readContent(text) {
  const { arrays, ...content } = JSON.parse(text);
  for (const [name, [type, packed]] of Object.entries(arrays)) {
    const bytes = Uint8Array.from(atob(packed), (mark) => mark.charCodeAt(0));
    const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
    content[name] = new ARRAY_TYPES[type](await new Response(stream).arrayBuffer());
  }
  return { ...content, size: content.names.length };
}

const range = (count) => Array.from({ length: count }, (_, index) => index);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const tally = (totals, key, amount) => totals.set(key, (totals.get(key) ?? 0) + amount);
const largestFirst = (totals) => [...totals].sort((a, b) => b[1] - a[1]);

function countClusters(labels) {
  let most = 0;
  for (let state = 0; state < labels.length; state++) if (labels[state] > most) most = labels[state];
  return most + 1;
}

/** One hierarchy of an array of them, as the states' labels at each level. */
function levelsIn(array, row, { depth, size }) {
  return range(depth).map((level) => {
    const start = (row * depth + level) * size;
    return array.subarray(start, start + size);
  });
}

const holds = (pin, levels) =>
  (levels[pin.level][pin.first] === levels[pin.level][pin.second]) === pin.isTogether;

class Posterior {
  constructor(content, pins = [], hierarchies = null) {
    this.content = content;
    this.pins = pins;
    this.hierarchies = hierarchies
      ?? range(content.weights.length).map((row) => levelsIn(content.labels, row, content));
    this.rows = range(this.hierarchies.length).filter((row) => this.allows(this.hierarchies[row]));
    this.mass = sum(this.rows.map((row) => content.weights[row]));
    this.visits = this.visitsTo(this.rows);
  }

  /** The same rows under other pins. */
  given(pins) {
    return new Posterior(this.content, pins, this.hierarchies);
  }

  allows(levels) {
    return this.pins.every((pin) => holds(pin, levels));
  }

  weight(row) {
    return this.content.weights[row] / this.mass;
  }

  /** Each chain's number of draws among `rows`. */
  visitsTo(rows) {
    const { chains, visits } = this.content;
    return range(chains).map((chain) => sum(rows.map((row) => visits[row * chains + chain])));
  }

  /** For every state, the probability that it shares the cluster of `state`. */
  mates(state, level) {
    const shares = new Float64Array(this.content.size);
    for (const row of this.rows) {
      const labels = this.hierarchies[row][level], own = labels[state], weight = this.weight(row);
      for (let other = 0; other < shares.length; other++) {
        if (labels[other] === own) shares[other] += weight;
      }
    }
    return shares;
  }

  /** For every edge, the probability that its ends are in different clusters. */
  boundaries(level) {
    const { edges } = this.content, shares = new Float64Array(edges.length / 2);
    for (const row of this.rows) {
      const labels = this.hierarchies[row][level], weight = this.weight(row);
      for (let edge = 0; edge < shares.length; edge++) {
        if (labels[edges[2 * edge]] !== labels[edges[2 * edge + 1]]) shares[edge] += weight;
      }
    }
    return shares;
  }

  numClusters(level) {
    const shares = new Map();
    for (const row of this.rows) {
      tally(shares, countClusters(this.hierarchies[row][level]), this.weight(row));
    }
    return shares;
  }

  /** The families that the pins leave, heaviest first. If the pins rule out a family's typical
   * member, the nearest member that they allow stands in. */
  modes() {
    const { typical, family, distance, depth, size } = this.content;
    const modes = range(typical.length / (depth * size)).flatMap((number) => {
      const rows = this.rows.filter((row) => family[row] === number);
      if (!rows.length) return [];
      const nearest = rows.reduce((best, row) => (distance[row] < distance[best] ? row : best));
      const own = levelsIn(typical, number, this.content);
      return [{
        number,
        mass: sum(rows.map((row) => this.weight(row))),
        levels: this.allows(own) ? own : this.hierarchies[nearest],
        visits: this.visitsTo(rows),
      }];
    });
    return modes.sort((a, b) => b.mass - a.mass);
  }
}

/** Each state's place in the palette, matched to the first mode as plots/colours.py does it. */
function matchedColours(content, labels, level) {
  const { edges, size, palette } = content;
  const like = levelsIn(content.typical, 0, content)[level];
  const count = countClusters(labels), neighbours = range(count).map(() => new Set());
  for (let end = 0; end < edges.length; end++) {
    const own = labels[edges[end]], other = labels[edges[end ^ 1]];
    if (own !== other) neighbours[own].add(other);
  }
  const theirs = [], overlaps = new Map(), paired = new Set();
  for (let state = 0; state < size; state++) {
    theirs[like[state]] = content.colours[level * size + state];
    tally(overlaps, like[state] * count + labels[state], 1);
  }
  const chosen = new Int8Array(count).fill(-1);
  const clashes = (cluster, colour) =>
    [...neighbours[cluster]].filter((other) => chosen[other] === colour).length;
  for (const [pair] of [...overlaps].sort((a, b) => b[1] - a[1] || a[0] - b[0])) {
    const other = Math.floor(pair / count), cluster = pair % count;
    if (chosen[cluster] < 0 && !paired.has(other) && !clashes(cluster, theirs[other])) {
      paired.add(other);
      chosen[cluster] = theirs[other];
    }
  }
  const uses = palette.map((_, colour) => theirs.filter((used) => used === colour).length);
  for (const cluster of range(count).filter((one) => chosen[one] < 0)) {
    const turns = palette.map((_, turn) => (cluster + turn) % palette.length);
    turns.sort((a, b) => clashes(cluster, a) - clashes(cluster, b) || uses[a] - uses[b]);
    chosen[cluster] = turns[0];
    uses[turns[0]] += 1;
  }
  return Uint8Array.from(labels, (cluster) => chosen[cluster]);
}
