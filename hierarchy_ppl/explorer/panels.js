// The panels that describe the posterior: its run, modes, number of clusters, mates and colours.

const MOST_MATES = 7, MOST_BARS = 6, MOST_IN_KEY = 100, LONGEST_IN_KEY = 18;

function showRun({ name }, run) {
  document.title = document.querySelector("h1").textContent = `Explore ${name || "a posterior"}`;
  byId("note").textContent = run.note;
  byId("facts").replaceChildren(...run.facts.flatMap(([term, text]) =>
    [element("dt", {}, term), element("dd", {}, text)]));
  byId("levels").hidden = run.levels.length < 2;
  byId("level").replaceChildren(...run.levels.map((_, level) =>
    element("option", { value: level }, level ? `${level}: clusters of clusters` : "0: clusters")));
}

function showModes(modes, posterior, level, thumbnail, choose) {
  const { run, world } = posterior;
  const maps = modes.map((mode) => {
    const canvas = element("canvas");
    const chains = run.hasChains ? mode.visits.flatMap((count, chain) => (count ? [chain] : [])) : [];
    const shares = chains.map((chain) =>
      `chain ${chain}: ${percent(mode.visits[chain] / posterior.visits[chain])} of its draws`);
    const where = !chains.length || chains.length === run.chains ? ""
      : `, only in chain${chains.length > 1 ? "s" : ""} ${chains.join(", ")}`;
    const button = element("button", { title: shares.join("\n"), onclick: () => choose(mode) },
      canvas, element("b", {}, `Mode ${mode.number + 1}: ${percent(mode.mass)}`),
      element("span", {}, counted(countClusters(mode.labels), "cluster")),
      element("span", { className: "note" }, run.isExact && !posterior.allDraws ? "exact" : run.isExact ? "partly from draws" : counted(sum(mode.visits), "draw") + where));
    button.dataset.number = mode.number;
    return { button, map: new WorldMap(canvas, world), labels: mode.labels };
  });
  byId("modes-title").textContent = run.levels.length > 1 ? `Modes at level ${level}` : "Modes";
  byId("modes").replaceChildren(...maps.map(({ button }) => button));
  for (const { map, labels } of maps) {
    map.scene = thumbnail(labels);
    map.resize();
  }
}

function showNumClusters(shares) {
  const ranked = largestFirst(shares), rest = sum(ranked.slice(MOST_BARS).map(([, share]) => share));
  byId("counts").replaceChildren(...ranked.slice(0, MOST_BARS).sort((a, b) => a[0] - b[0])
    .map(([count, share]) => bar(counted(count, "cluster"), share)), ...(rest ? [bar("other numbers", rest)] : []));
}

function showMates(state, shares, names) {
  byId("mates").hidden = !shares;
  if (!shares) return;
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

const swatch = (background) => element("span", { className: "swatch", style: `background: ${background}` });

const scaleKey = (text, colours) =>
  element("span", { className: "scale" }, `${text}: 0`, swatch(`linear-gradient(to right, ${colours})`), "1");

/** An entry for each cluster, largest first. Pointing at one singles its cluster out. */
function clusterKey(labels, { fills, fillOf }, names, singleOut) {
  const clusters = range(countClusters(labels)).map(() => []);
  labels.forEach((cluster, state) => clusters[cluster].push(state));
  const entries = clusters.sort((a, b) => b.length - a.length).slice(0, MOST_IN_KEY).map((members) => {
    const [first] = members, all = members.slice(0, LONGEST_IN_KEY).map((state) => names[state]).join(", ");
    const text = members.length === 1 || all.length <= LONGEST_IN_KEY ? cut(all, LONGEST_IN_KEY)
      : `${cut(names[first], LONGEST_IN_KEY)} and ${whole(members.length - 1)} more`;
    return element("button", whilePointedAt(singleOut, labels[first]), swatch(fills[fillOf[first]]), text);
  });
  const note = (text) => element("span", { className: "note" }, text);
  if (clusters.length > fills.length) entries.unshift(note("Colours repeat: point at an entry to find its cluster."));
  if (clusters.length > MOST_IN_KEY) entries.push(note(`and ${counted(clusters.length - MOST_IN_KEY, "other")}`));
  return entries;
}
