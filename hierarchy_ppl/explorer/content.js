"use strict";
// Reading what content.py wrote. A "run" is one posterior's data, inflated when it is chosen.

const ARRAY_TYPES = {
  uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array,
  float32: Float32Array, float64: Float64Array,
};

const range = (count) => Array.from({ length: count }, (_, index) => index);

/** A copy of a record, with its packed arrays inflated. */
async function inflated(record) {
  const copy = { ...record };
  for (const [name, value] of Object.entries(record)) {
    if (!value?.packed) continue;
    const bytes = Uint8Array.from(atob(value.packed), (mark) => mark.charCodeAt(0));
    const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
    copy[name] = new ARRAY_TYPES[value.type](await new Response(stream).arrayBuffer());
  }
  return copy;
}

async function readWorld(content, number) {
  const world = await inflated(content.worlds[number]);
  return { ...world, number, size: world.names.length };
}

/** Each level lists its distinct `partitions`. A "row" is a hierarchy: one of them at each level. */
async function readRun(content, number, size) {
  const split = (labels) =>
    range(labels.length / size).map((row) => labels.subarray(row * size, (row + 1) * size));
  const run = await inflated(content.runs[number]);
  const levels = (await Promise.all(run.levels.map(inflated))).map((level) =>
    ({ ...level, partitions: split(level.labels), typical: split(level.typical) }));
  const hierarchies = range(run.weights.length).map((row) =>
    levels.map(({ partitions, ofRow }) => partitions[ofRow[row]]));
  return { ...run, number, levels, hierarchies };
}
