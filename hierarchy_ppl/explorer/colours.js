// The colours of clusters and of probabilities.

const INK = "#1a1a1a", PALE = "#d4d4d4", GREY = "#8c8c8c", SHADES = 20;

/** SHADES + 1 colours through some stops, each of which is [red, green, blue]. */
function ramp(...stops) {
  return range(SHADES + 1).map((shade) => {
    const place = (shade / SHADES) * (stops.length - 1);
    const low = Math.min(Math.floor(place), stops.length - 2), part = place - low;
    return `rgb(${stops[low].map((value, at) => value + part * (stops[low + 1][at] - value))})`;
  });
}

const BLUES = ramp([247, 247, 247], [107, 174, 214], [8, 48, 107]);
const FIRES = ramp([212, 212, 212], [230, 159, 0], [176, 58, 0], [43, 10, 0]);
const shadesOf = (shares) => Uint8Array.from(shares, (share) => Math.round(share * SHADES));

/** Each state's place in the palette, matched to a level's first mode as plots/colours.py does. */
function matchedColours({ edges, size }, { typical: [like], colours }, labels, palette) {
  const count = countClusters(labels), neighbours = range(count).map(() => new Set());
  for (let end = 0; end < edges.length; end++) {
    const own = labels[edges[end]], other = labels[edges[end ^ 1]];
    if (own !== other) neighbours[own].add(other);
  }
  const theirs = [], overlaps = new Map(), paired = new Set();
  for (let state = 0; state < size; state++) {
    theirs[like[state]] = colours[state];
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
  const shown = new Set(chosen);
  for (const cluster of range(count).filter((one) => chosen[one] < 0)) {
    const turns = palette.map((_, turn) => (cluster + turn) % palette.length);
    turns.sort((a, b) =>
      clashes(cluster, a) - clashes(cluster, b) || shown.has(a) - shown.has(b) || uses[a] - uses[b]);
    chosen[cluster] = turns[0];
    shown.add(turns[0]);
    uses[turns[0]] += 1;
  }
  return Uint8Array.from(labels, (cluster) => chosen[cluster]);
}
