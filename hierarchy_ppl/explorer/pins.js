// Pins: their list, the verdict on what they leave, and the command that runs with them.

const isSamePair = (a, b) =>
  a.level === b.level && [a.first, a.second].every((state) => state === b.first || state === b.second);

/** States that are together at one level are together at all above it. */
function areContradictory(pins) {
  return pins.some(({ first, second, isTogether, level }) => {
    const joins = pins.filter((pin) => pin.isTogether && pin.level <= level), reached = new Set([first]);
    for (const state of reached) {
      for (const pin of joins) {
        if (pin.first === state || pin.second === state) reached.add(pin.first).add(pin.second);
      }
    }
    return !isTogether && reached.has(second);
  });
}

function pinInWords({ first, second, isTogether, level }, { world: { names }, run }) {
  const words = `${names[first]} ${isTogether ? "with" : "apart from"} ${names[second]}`;
  return run.levels.length > 1 ? `${words} at level ${level}` : words;
}

/** The banner's text, and whether the page holds too little to answer for the pins. */
function verdictOf(posterior, enoughDraws) {
  const { run, pins, rows, mass, draws, allDraws, worth } = posterior;
  if (!pins.length) return [run.verdict, false];
  const isShort = worth < enoughDraws, remedy = "To get the posterior given them, see Pins.";
  const agree = `${whole(draws)} of ${counted(allDraws, "draw")} ${draws === 1 ? "agrees" : "agree"} with the pins`;
  let text = `The pins have probability ${percent(mass)}: ${agree}.`;
  if (run.isExact) {
    text = isShort ? `Too few partitions: the pins are too unlikely for this page's list. ${remedy}`
      : rows.length ? `The pins have probability ${percent(mass)}.` : "The model rules these pins out. Remove one.";
  } else if (isShort) {
    const value = draws > 1 ? `, and are worth about ${counted(Math.floor(worth), "effective draw")} (the aim is ${enoughDraws})` : "";
    text = `Too few draws: ${agree}${value}. ${remedy}`;
  }
  return [isShort && run.isConverged ? text : `${text} Before the pins: ${run.verdict}`, isShort];
}

function shellWord(text) {
  if (/^[\w./:][\w./:-]*$/.test(text)) return text;
  const word = text.replace(/^-/, " -"); // or it would be a flag. A state's name is read without the space.
  return /[$`"\\!]/.test(word) ? `'${word.replaceAll("'", "'\\''")}'` : `"${word}"`;
}

function pythonCall(method, pins, { names, typed, isText }, ...more) {
  const literal = (state) => typed[state]?.[1] ?? (isText ? JSON.stringify(names[state]) : names[state]);
  const lists = ["together", "apart"].flatMap((name, isApart) => {
    const pairs = pins.filter((pin) => pin.isTogether === !isApart)
      .map(({ first, second }) => `(${literal(first)}, ${literal(second)})`);
    return pairs.length ? [`${name}=[${pairs.join(", ")}]`] : [];
  });
  return `.${method}(${[...lists, ...more].join(", ")})`;
}

function shellCommand(pins, { world: { names, typed }, run }, draws) {
  const path = decodeURIComponent(location.pathname).replace(/^\/(?=\w:)/, "");
  const folder = location.protocol === "file:" ? path.slice(0, path.lastIndexOf("/")) : ".";
  const flags = pins.flatMap(({ first, second, isTogether }) => [isTogether ? "--together" : "--apart",
    ...[first, second].map((state) => shellWord(typed[state]?.[0] ?? names[state]))]);
  if (run.modelFile) flags.push("--model", shellWord(run.modelFile));
  if (draws) flags.push("--draws", draws);
  return `hierarchy-ppl rerun ${shellWord(folder)} ${flags.join(" ")} --out ${shellWord(`${folder}/pinned`)}`;
}

/** Some advice, and a command that gives the posterior under the pins. */
function remedyOf(posterior, { hasList, isStored }) {
  const { pins, world, run } = posterior, at = (level) => pins.filter((pin) => pin.level === level);
  if (hasList) {
    const calls = [...new Set(pins.map(({ level }) => level))].map((level) =>
      pythonCall("given", at(level), world, ...(level ? [`level=${level}`] : [])));
    return ["This participant's whole posterior is in Python:", `posterior${calls.join("")}`];
  }
  const draws = at(0).length < pins.length ? 10 * run.drawsPerChain : null;
  const advice = draws ? "A run can keep only to pins at level 0. This one has ten times the draws, so make the other pins again on its page:"
    : "This makes a new run that keeps to the pins:";
  const where = isStored && run.modelFile ? `Go to the folder of ${run.modelFile}. ` : "";
  return [where + advice, isStored ? shellCommand(at(0), posterior, draws)
    : `posterior${pythonCall("rerun", at(0), world, ...(draws ? [`draws=${draws}`] : []))}.explore()`];
}

function showPins(posterior, content, remove) {
  const [verdict, isShort] = verdictOf(posterior, content.enoughDraws);
  const isBad = isShort || !posterior.run.isConverged || !posterior.rows.length;
  Object.assign(byId("verdict"), { textContent: verdict, className: isBad ? "bad" : "" });
  byId("pins").replaceChildren(...posterior.pins.map((pin) => element("li", {},
    element("span", {}, pinInWords(pin, posterior)),
    element("button", { ariaLabel: "Remove this pin", onclick: () => remove(pin) }, "×"))));
  const [advice, command] = remedyOf(posterior, content);
  byId("advice").textContent = advice;
  // A line would otherwise break inside a flag.
  byId("command").replaceChildren(...command.split(/(--\w+)/).map((part, at) => (at % 2 ? element("span", {}, part) : part)));
  byId("remedy").hidden = !isShort;
  byId("pinned").hidden = !posterior.pins.length;
}
