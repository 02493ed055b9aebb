// The panel of plans: their routes, first moves and subgoals.

const MOST_LISTED = 5, MOST_STEPS_NAMED = 60;

/** The commonest routes, as [path, times]. */
const commonRoutes = (plans) =>
  largestFirst(plans.routes).slice(0, MOST_LISTED).map(([key, times]) => [key.split(",").map(Number), times]);

/** A few states on a path, in order, such that none of the other paths passes them all. */
function landmarksOf(path, others) {
  const chosen = new Set(), steps = range(path.length).slice(1, -1);
  let alike = others.map((other) => new Set(other));
  while (steps.length) {
    // The state that the fewest of those pass, and then the nearest to the middle.
    const passing = (step) => alike.filter((states) => states.has(path[step]));
    const merit = (step) => passing(step).length + Math.abs(step / path.length - 0.5);
    const best = steps.reduce((a, b) => (merit(b) < merit(a) ? b : a));
    if (chosen.size && passing(best).length === alike.length) break;
    chosen.add(best);
    alike = passing(best);
  }
  return steps.filter((step) => chosen.has(step)).map((step) => path[step]);
}

/** Bars for [text, times, properties], and one for the rest, rounded so that they add up to 100%. */
function barsInAll(listed, total, kinds, noun) {
  const rest = total - sum(listed.map(([, times]) => times));
  const rows = rest ? [...listed, [counted(kinds - listed.length, `other ${noun}`), rest]] : listed;
  const tenths = rows.map(([, times]) => (1000 * times) / total), shown = tenths.map(Math.floor);
  const mostCut = range(rows.length).sort((a, b) => (tenths[b] % 1) - (tenths[a] % 1));
  for (const row of mostCut.slice(0, 1000 - sum(shown))) shown[row] += 1;
  return rows.map(([text, , properties], row) => bar(text, shown[row] / 1000 || Number.MIN_VALUE, properties));
}

function planNote(plans) {
  const { posterior, count, fallbacks } = plans;
  if (!plans.isPossible) return "The graph has no route between them.";
  if (!count) return "Nothing agrees with the pins, so there is nothing to plan on.";
  const points = Math.min(100, 100 * Math.sqrt(1 / count + 1 / posterior.worth));
  return `From ${counted(count, "plan")}, simulated on ${basisOf(posterior)}. Each share is good to about `
    + `±${points.toFixed(0)} points.${fallbacks ? ` ${percent(fallbacks / count)} fell back to flat search.` : ""}`;
}

function showPlans(plans, trace) {
  byId("planned").hidden = !plans;
  if (!plans) return;
  const { names } = plans.posterior.world, { count } = plans;
  byId("journey").textContent = `${names[plans.start]} → ${names[plans.goal]}`;
  byId("plans").hidden = !count;
  byId("plan-note").textContent = planNote(plans);
  const common = commonRoutes(plans), paths = common.map(([path]) => path);
  const routes = common.map(([path, times]) => {
    const via = landmarksOf(path, paths.filter((other) => other !== path)).map((state) => names[state]);
    const text = counted(path.length - 1, "move") + (via.length ? ` via ${via.join(", then ")}` : "");
    const title = path.length > MOST_STEPS_NAMED ? text : path.map((state) => names[state]).join(" → ");
    return [text, times, { title, ...whilePointedAt(trace, path) }];
  });
  const named = (counts) => largestFirst(counts).slice(0, MOST_LISTED).map(([state, times]) => [names[state], times]);
  byId("routes").replaceChildren(...barsInAll(routes, count, plans.routes.size, "route"));
  byId("first-moves").replaceChildren(...barsInAll(named(plans.firstMoves), count, plans.firstMoves.size, "move"));
  byId("subgoals").replaceChildren(...named(plans.subgoals).map(([name, times]) => bar(name, times / count)));
}
