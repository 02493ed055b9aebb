// The panels beside the map. Names reach the page only as text nodes.

const MOST_LISTED = 5, MOST_MATES = 7, MOST_BARS = 6, MOST_STEPS_NAMED = 60;
const byId = (id) => document.getElementById(id);
const whole = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A line of text over a bar as long as its probability. */
function bar(text, share, properties = {}) {
  const line = element("li", { title: text, ...properties },
    element("span", {}, text), element("b", {}, percent(share)));
  line.style.setProperty("--share", `${100 * share}%`);
  return line;
}

function showModes(modes, posterior, view, thumbnail, choose) {
  const maps = modes.map((mode) => {
    const canvas = element("canvas"), levels = mode.levels;
    const chains = mode.visits.flatMap((count, chain) => (count ? [chain] : []));
    const shares = chains.map((chain) =>
      `chain ${chain}: ${percent(mode.visits[chain] / posterior.visits[chain])} of its draws`);
    const where = chains.length === mode.visits.length
      ? "every chain" : `chain${chains.length > 1 ? "s" : ""} ${chains.join(", ")}`;
    const button = element("button", { title: shares.join("\n"), onclick: () => choose(mode) },
      canvas, element("b", {}, `Mode ${mode.number + 1}: ${percent(mode.mass)}`),
      element("span", {}, counted(countClusters(levels[view.level]), "cluster")),
      element("span", {}, chains.length ? where : ""));
    button.dataset.number = mode.number;
    return { button, map: new WorldMap(canvas, posterior.content), levels };
  });
  byId("modes").replaceChildren(...maps.map(({ button }) => button));
  for (const { map, levels } of maps) {
    map.scene = thumbnail(levels);
    map.resize();
  }
}

function showNumClusters(shares) {
  const likeliest = largestFirst(shares).slice(0, MOST_BARS).filter(([, share]) => share >= 0.0005);
  byId("counts").replaceChildren(...likeliest.sort((a, b) => a[0] - b[0])
    .map(([count, share]) => bar(counted(count, "cluster"), share)));
}

function pinInWords({ first, second, isTogether, level }, names) {
  const words = `${names[first]} ${isTogether ? "with" : "apart from"} ${names[second]}`;
  return level ? `${words} at level ${level}` : words;
}

function showPins(posterior, everything, remove) {
  const { names, chains, effectiveDraws, enoughDraws } = posterior.content;
  byId("pins").replaceChildren(...posterior.pins.map((pin) => element("li", {},
    element("span", {}, pinInWords(pin, names)),
    element("button", { ariaLabel: "Remove this pin", onclick: () => remove(pin) }, "×"))));
  let text = `These have probability ${percent(posterior.mass)}`;
  if (chains) {
    const kept = sum(posterior.visits);
    text += `: ${whole(kept)} of ${counted(sum(everything.visits), "draw")} agree`;
    if (Math.min(kept, posterior.mass * effectiveDraws) < enoughDraws) text += ", so the numbers are rough";
  }
  byId("kept").textContent = `${text}.`;
  byId("pinned").hidden = !posterior.pins.length;
}

function showMates(state, shares, names) {
  byId("mates").hidden = state === null;
  if (state === null) return;
  const others = range(shares.length).filter((other) => other !== state && shares[other] >= 0.0005);
  const sure = others.filter((other) => shares[other] >= 0.95).length;
  const isLong = others.length > MOST_MATES && sure > 2;
  const listed = others.sort((a, b) => shares[b] - shares[a]).slice(isLong ? sure : 0);
  byId("mates").replaceChildren(
    element("b", {}, names[state]),
    element("p", {}, isLong ? `is with ${counted(sure, "state")} at 95% or more${listed.length ? ", then" : ""}`
      : others.length ? "shares its cluster with" : "is alone in its cluster"),
    element("ul", { className: "bars" },
      ...listed.slice(0, MOST_MATES).map((other) => bar(names[other], shares[other]))));
}

function showPlans(plans, trace) {
  byId("planned").hidden = !plans;
  if (!plans) return;
  const { names } = plans.posterior.content, { count } = plans;
  const top = (counts) => largestFirst(counts).slice(0, MOST_LISTED);
  byId("journey").textContent = `${names[plans.start]} → ${names[plans.goal]}`;
  byId("plans").hidden = !count;
  byId("plan-note").textContent = !plans.isPossible ? "The graph has no route between them."
    : `From ${counted(count, "simulated plan")}, so each is good to about `
      + `±${(100 / Math.sqrt(count)).toFixed(0)} points.`
      + (plans.fallbacks ? ` ${percent(plans.fallbacks / count)} fell back to flat search.` : "");
  for (const [id, counts] of [["first-moves", plans.firstMoves], ["subgoals", plans.subgoals]]) {
    byId(id).replaceChildren(...top(counts).map(([state, times]) => bar(names[state], times / count)));
  }
  const routes = top(plans.routes).filter(([, times]) => times >= 0.01 * count)
    .map(([key, times]) => [key.split(",").map(Number), times]);
  byId("routes").replaceChildren(...routes.map(([path, times]) => {
    // A route goes by the state that the fewest of the others pass, and the nearest its middle.
    const passes = routes.map(([other]) => new Set(other));
    const merit = (step) => passes.filter((states) => states.has(path[step])).length
      + Math.abs(step / path.length - 0.5);
    const via = range(path.length).slice(1, -1).sort((a, b) => merit(a) - merit(b))[0];
    const text = counted(path.length - 1, "move") + (via ? ` via ${names[path[via]]}` : "");
    return bar(text, times / count, {
      title: path.length > MOST_STEPS_NAMED ? text : path.map((state) => names[state]).join(" → "),
      tabIndex: 0,
      onpointerenter: () => trace(path), onfocus: () => trace(path),
      onpointerleave: () => trace(null), onblur: () => trace(null),
    });
  }));
}

/** The states whose names hold `text`: whole matches first, then those that begin with it. */
function search(text, plainNames) {
  const wanted = plain(text), rank = (name) => (name === wanted ? 0 : name.startsWith(wanted) ? 1 : 2);
  return range(wanted ? plainNames.length : 0).filter((state) => plainNames[state].includes(wanted))
    .sort((a, b) => rank(plainNames[a]) - rank(plainNames[b])).slice(0, 8);
}

const plain = (text) => text.normalize("NFKD").replace(/[\p{M}\s]/gu, "").toLowerCase();
