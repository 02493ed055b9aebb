// What the map shows for the user's choices, as a scene for map.js.

const TOGETHER = "#5b2a86", APART = "#c00000";

function clusterScene({ world, run }, level, labels, palette) {
  const { edges } = world, fillOf = matchedColours(world, run.levels[level], labels, palette);
  const strokeOf = new Uint8Array(edges.length / 2).map((_, edge) =>
    (labels[edges[2 * edge]] === labels[edges[2 * edge + 1]] ? 1 + fillOf[edges[2 * edge]] : 0));
  return { fills: palette, fillOf, strokes: [[GREY, 0.6], ...palette.map((one) => [one, 1])], strokeOf };
}

const blankScene = ({ edges, size }) => ({
  fills: [PALE], fillOf: new Uint8Array(size), strokes: [[PALE, 1]], strokeOf: new Uint8Array(edges.length / 2),
});

const paled = (strokes) => strokes.map(() => [PALE, 1]);

/** A scene of clusters, with only one of them in its colour. */
const singledOut = (scene, labels, cluster) => ({
  ...scene, fills: [BLUES[0], ...scene.fills], strokes: paled(scene.strokes),
  fillOf: scene.fillOf.map((fill, state) => (labels[state] === cluster ? fill + 1 : 0)),
});

/** `mates` and `boundaries` are probabilities by state and by edge, or null if they are not shown. */
function sceneOf(view, mates, boundaries) {
  const { posterior, clusters, plans, traced } = view, { size } = posterior.world;
  const scene = { ...clusters, lines: [], marks: [], hasNames: byId("names").checked };
  if (mates) {
    Object.assign(scene, { fills: BLUES, fillOf: shadesOf(mates), strokes: paled(scene.strokes) });
  }
  if (boundaries) {
    scene.strokeOf = shadesOf(boundaries);
    scene.strokes = FIRES.map((colour, shade) => [colour, 1 + (2.5 * shade) / SHADES]);
  }
  for (const [key, times] of traced || !plans ? [] : plans.moves) {
    const share = times / plans.count, colour = `rgba(26, 26, 26, ${0.15 + 0.85 * share})`;
    scene.lines.push([Math.floor(key / size), key % size, colour, 1 + 6 * share]);
  }
  traced?.slice(1).forEach((state, step) => scene.lines.push([traced[step], state, INK, 5]));
  for (const state of [view.subject, view.found]) if (state !== null) scene.marks.push([state, ""]);
  for (const { first, second, isTogether, level } of posterior.pins) {
    const tag = posterior.run.levels.length > 1 ? `level ${level}` : "";
    scene.lines.push([first, second, isTogether ? TOGETHER : APART, level === view.level ? 3 : 1, !isTogether]);
    scene.marks.push([first, tag], [second, tag]);
  }
  if (plans) scene.marks.push([plans.start, "start"], [plans.goal, "goal"]);
  if (view.picked !== null) scene.marks.push([view.picked, view.tool === "plan" ? "start" : "pin"]);
  return scene;
}
