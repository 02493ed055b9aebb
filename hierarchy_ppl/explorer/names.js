// Where names go on the map. Each has a line to its own dot, lies nearer to it than to any other,
// and covers no other name. The rest wait until zooming in makes room.

const FONT = "12px system-ui, sans-serif", LINE = 12;
const MOST_NAMES = 160, LONGEST_ON_MAP = 28, NAME_GAP = 5, CLEARANCE = 4;

/** From a point to the nearest part of a box. */
const distanceTo = ({ left, top, width }, x, y) =>
  Math.hypot(Math.max(left - x, 0, x - left - width), Math.max(top - y, 0, y - top - LINE));

const overlap = (a, b) => a.left < b.left + b.width + 4 && b.left < a.left + a.width + 4
  && Math.abs(a.top - b.top) < LINE + 1;

/** The boxes of a width that lie `reach` from a point: beside it, above or below, and at the corners. */
function boxesAround(x, y, width, reach) {
  const slant = reach / Math.SQRT2;
  return [
    [x + reach, y - LINE / 2], [x - reach - width, y - LINE / 2],
    [x - width / 2, y - reach - LINE], [x - width / 2, y + reach],
    [x + slant, y - slant - LINE], [x - slant - width, y + slant],
    [x + slant, y + slant], [x - slant - width, y - slant - LINE],
  ].map(([left, top]) => ({ left, top, width }));
}

function drawNames(map, pen, xs, ys, visible) {
  const { radius, scene, world: { names } } = map, written = [];
  const marks = new Map(scene.marks), isCrowded = visible.length > 4 * MOST_NAMES;
  const isFree = (box) => box.left >= 0 && box.top >= 0 && box.left + box.width < map.width
    && box.top + LINE < map.height && !written.some((other) => overlap(box, other));
  const isClear = (box, state, reach, among = visible) => among.every((other) =>
    other === state || distanceTo(box, xs[other], ys[other]) > reach);
  const pointTo = (box, x, y, from) => {
    const right = clamp(x, box.left, box.left + box.width) - x, down = clamp(y, box.top, box.top + LINE) - y;
    const part = from / Math.hypot(right, down);
    Object.assign(pen, { strokeStyle: INK, lineWidth: 1 });
    pen.beginPath();
    pen.moveTo(x + part * right, y + part * down);
    pen.lineTo(x + right, y + down);
    pen.stroke();
  };
  const write = (text, box) => {
    written.push(box);
    Object.assign(pen, { strokeStyle: "#ffffffdd", fillStyle: INK, lineWidth: 3, lineJoin: "round" });
    pen.strokeText(text, box.left, box.top + LINE - 2);
    pen.fillText(text, box.left, box.top + LINE - 2);
  };

  // A marked state is named in any crowd, on a card.
  pen.font = `bold ${FONT}`;
  for (const state of visible.filter((one) => marks.has(one))) {
    const x = xs[state], y = ys[state], ring = radius + 3, tag = marks.get(state);
    const text = (tag ? `${tag}: ` : "") + cut(names[state], LONGEST_ON_MAP);
    const boxes = [10, 26].flatMap((gap) => boxesAround(x, y, pen.measureText(text).width, ring + gap)).filter(isFree);
    const clearOf = (among) => boxes.find((one) => isClear(one, state, ring + 3, among));
    const box = (isCrowded ? null : clearOf(visible)) ?? clearOf([...marks.keys()]) ?? boxes[0];
    Object.assign(pen, { strokeStyle: INK, fillStyle: "#fff", lineWidth: 2 });
    pen.beginPath();
    pen.arc(x, y, ring, 0, 2 * Math.PI);
    pen.stroke();
    if (!box) continue;
    pointTo(box, x, y, ring);
    pen.beginPath();
    pen.roundRect(box.left - 3, box.top - 2, box.width + 6, LINE + 4, 3);
    pen.fill();
    pen.stroke();
    write(text, box);
  }

  pen.font = FONT;
  for (const state of isCrowded || !scene.hasNames ? [] : visible) {
    if (written.length >= MOST_NAMES || marks.has(state)) continue;
    const text = cut(names[state], LONGEST_ON_MAP), { width } = pen.measureText(text);
    const x = xs[state], y = ys[state], reach = radius + NAME_GAP;
    const inside = { left: x - width / 2, top: y - LINE / 2, width };
    const box = radius >= 8 && width < 2 * radius - 3 && isFree(inside) && isClear(inside, state, radius) ? inside
      : boxesAround(x, y, width, reach).find((one) => isFree(one) && isClear(one, state, reach + CLEARANCE));
    if (box && box !== inside) pointTo(box, x, y, radius);
    if (box) write(text, box);
  }
}
