// Phrases and small parts of the page. Users' text reaches it only as text nodes.

const byId = (id) => document.getElementById(id);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const whole = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** As in words.py: halves round up, in whatever order the share was summed. */
function percent(share) {
  const nudged = share + 1e-9;
  return share > 0 && nudged < 0.0005 ? "<0.1%" : `${(100 * nudged).toFixed(1)}%`;
}

function cut(text, longest) {
  const marks = [...text];
  return marks.length > longest ? `${marks.slice(0, longest - 1).join("")}…` : text;
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A line of text over a bar as long as its probability. */
function bar(text, share, properties = {}) {
  const line = element("li", properties, element("span", {}, text), element("b", {}, percent(share)));
  line.style.setProperty("--share", `${100 * share}%`);
  return line;
}

/** Handlers that call `show(value)` while an element is pointed at or was tapped, else `show(null)`. */
const whilePointedAt = (show, value) => ({
  tabIndex: 0,
  onpointerenter: () => show(value), onfocus: () => show(value), onclick: () => show(value),
  onpointerleave: () => show(null), onblur: () => show(null),
});

/** What a picture of this posterior rests on. */
function basisOf({ run, rows, draws, allDraws, pins }) {
  if (!run.isExact) return pins.length ? `${whole(draws)} of ${counted(allDraws, "draw")}` : counted(draws, "draw");
  const listed = rows.filter((row) => !run.visits[row]).length;
  return `${counted(listed, "partition")} with exact probabilities${allDraws ? `, and ${counted(draws, "draw")}` : ""}`;
}
