// The summaries of a run, given some pins.

const MOST_LEFT_OUT = 0.01;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const tally = (totals, key, amount) => totals.set(key, (totals.get(key) ?? 0) + amount);
const largestFirst = (totals) => [...totals].sort((a, b) => b[1] - a[1]);

function countClusters(labels) {
  let most = 0;
  for (let state = 0; state < labels.length; state++) if (labels[state] > most) most = labels[state];
  return most + 1;
}

const holds = (pin, levels) =>
  (levels[pin.level][pin.first] === levels[pin.level][pin.second]) === pin.isTogether;

class Posterior {
  constructor(world, run, pins) {
    Object.assign(this, { world, run, pins });
    const everything = range(run.hierarchies.length);
    this.rows = everything.filter((row) => pins.every((pin) => holds(pin, run.hierarchies[row])));
    this.mass = sum(this.rows.map((row) => run.weights[row]));
    this.visits = this.visitsTo(this.rows);
    this.draws = sum(this.visits);
    this.allDraws = sum(run.visits);
  }

  weight(row) {
    return this.run.weights[row] / this.mass;
  }

  /** Each chain's number of draws among `rows`. */
  visitsTo(rows) {
    const { chains, visits } = this.run;
    return range(chains).map((chain) => sum(rows.map((row) => visits[row * chains + chain])));
  }

  /** About how many independent draws would give these probabilities as precisely. */
  get worth() {
    const { run, mass, draws } = this;
    if (!run.isExact) return Math.min(draws, Math.max(1, mass * run.effectiveDraws));
    if (run.leftOut > MOST_LEFT_OUT * mass) return 0;
    if (!this.allDraws) return Infinity;
    // Only the sampled partitions are in doubt, along with one more draw that might have agreed.
    const ofDraw = sum(run.weights.filter((_, row) => run.visits[row])) / this.allDraws;
    return (draws + 1) / (((draws + 1) * ofDraw) / (mass + ofDraw)) ** 2;
  }

  /** The distinct partitions of one level, most probable first. */
  partitions(level) {
    const { ofRow, partitions, family, distance } = this.run.levels[level], found = new Map();
    for (const row of this.rows) {
      const id = ofRow[row];
      if (!found.has(id)) {
        found.set(id, { labels: partitions[id], family: family[id], distance: distance[id], rows: [], mass: 0 });
      }
      found.get(id).rows.push(row);
      found.get(id).mass += this.weight(row);
    }
    return [...found.values()].sort((a, b) => b.mass - a.mass);
  }

  /** For every state, the probability that it shares the cluster of `state`. */
  mates(state, level) {
    const shares = new Float64Array(this.world.size);
    for (const row of this.rows) {
      const labels = this.run.hierarchies[row][level], own = labels[state], weight = this.weight(row);
      for (let other = 0; other < shares.length; other++) {
        if (labels[other] === own) shares[other] += weight;
      }
    }
    return shares;
  }

  /** For every edge, the probability that its ends are in different clusters. */
  boundaries(level) {
    const { edges } = this.world, shares = new Float64Array(edges.length / 2);
    for (const row of this.rows) {
      const labels = this.run.hierarchies[row][level], weight = this.weight(row);
      for (let edge = 0; edge < shares.length; edge++) {
        if (labels[edges[2 * edge]] !== labels[edges[2 * edge + 1]]) shares[edge] += weight;
      }
    }
    return shares;
  }

  numClusters(level) {
    const shares = new Map();
    for (const { labels, mass } of this.partitions(level)) tally(shares, countClusters(labels), mass);
    return shares;
  }

  /** One level's families, heaviest first. Under pins, the allowed member that is nearest to the
   * typical one stands in for it. */
  modes(level) {
    const partitions = this.partitions(level);
    return this.run.levels[level].typical.flatMap((typical, number) => {
      const members = partitions.filter(({ family }) => family === number);
      if (!members.length) return [];
      const nearest = members.reduce((best, one) => (one.distance < best.distance ? one : best));
      return [{
        number,
        mass: sum(members.map(({ mass }) => mass)),
        labels: this.pins.length ? nearest.labels : typical,
        visits: this.visitsTo(members.flatMap(({ rows }) => rows)),
      }];
    }).sort((a, b) => b.mass - a.mass);
  }
}
