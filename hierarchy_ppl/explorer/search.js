// Finding a state by its name, whatever the case, accents, spaces and punctuation.

const MATCHES_AT_ONCE = 100;

/** Three spellings, from the strictest: as it is written, as words, and as letters alone. */
function spellingsOf(text) {
  const written = text.trim().toLowerCase();
  const words = written.normalize("NFKD").replace(/[\p{M}'’]/gu, "").replaceAll("&", " and ")
    .split(/[^\p{L}\p{N}]+/u).filter(Boolean);
  return [written, words.join(" "), words.join("")];
}

/** The states whose names hold `text`: whole matches first, then those that begin with it. */
function search(text, spellings) {
  const wanted = spellingsOf(text);
  const tests = [(a, b) => a === b, (a, b) => a.startsWith(b), (a, b) => a.includes(b)]
    .flatMap((test) => wanted.map((one, kind) => (name) => one && test(name[kind], one)));
  const ranks = spellings.map((name) => tests.findIndex((test) => test(name)));
  return range(ranks.length).filter((state) => ranks[state] >= 0).sort((a, b) => ranks[a] - ranks[b]);
}

function listenToSearch(currentWorld, onFind) {
  const box = byId("search"), matches = byId("matches");
  const close = () => {
    box.value = "";
    matches.replaceChildren();
  };
  const list = (states) => {
    const rest = states.slice(MATCHES_AT_ONCE);
    const more = element("button", { className: "note" }, `${whole(rest.length)} more…`);
    more.onclick = () => {
      list(rest);
      more.nextSibling.focus();
      more.remove();
    };
    matches.append(...states.slice(0, MATCHES_AT_ONCE).map((state) => element("button", {
      onclick: () => {
        close();
        onFind(state);
      },
    }, currentWorld().names[state])), ...(rest.length ? [more] : []));
  };
  box.oninput = () => {
    const world = currentWorld(), states = search(box.value, world.spellings ??= world.names.map(spellingsOf));
    matches.replaceChildren();
    if (box.value.trim()) matches.append(element("p", { className: "note" }, `${counted(states.length, "state")} found`));
    list(states);
  };
  byId("finder").onkeydown = (event) => {
    const stops = [box, ...matches.querySelectorAll("button")], at = stops.indexOf(event.target);
    const action = {
      Enter: at === 0 && (() => stops[1]?.click()), Escape: close,
      ArrowDown: () => stops[at + 1]?.focus(), ArrowUp: () => stops[at - 1]?.focus(),
    }[event.key];
    if (!action) return;
    event.preventDefault(); // or Enter would also press the button that takes the focus
    action();
  };
  document.addEventListener("pointerdown", ({ target }) => target.closest("#finder") || close());
}
