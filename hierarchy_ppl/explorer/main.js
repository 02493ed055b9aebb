// What the user has chosen, and what follows from each choice.

const PALE = "#d4d4d4", GREY = "#8c8c8c", SHADES = 20;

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

class Explorer {
  constructor(content) {
    this.content = content;
    this.everything = this.posterior = new Posterior(content);
    this.graph = graphOf(content);
    this.map = new WorldMap(byId("map"), content);
    // `place` is that of the shown row among those that the pins allow, or null to show `mode`.
    Object.assign(this, { level: 0, mode: null, place: null });
    Object.assign(this, { hovered: null, picked: null, found: null, plans: null, traced: null });
    this.listen();
    this.update();
  }

  get tool() {
    return document.querySelector("[name=tool]:checked").value;
  }

  listen() {
    const { map, content } = this;
    map.listen({ onHover: (state) => this.hover(state), onClick: (state) => this.pick(state) });
    byId("zoom-in").onclick = () => map.zoom(1.6);
    byId("zoom-out").onclick = () => map.zoom(1 / 1.6);
    byId("fit").onclick = () => map.fit();
    byId("previous").onclick = () => this.step(-1);
    byId("next").onclick = () => this.step(1);
    byId("boundaries").onchange = byId("names").onchange = () => this.compose();
    byId("tools").onchange = () => this.pick(null);
    byId("forget").onclick = () => this.plan(null);
    byId("levels").hidden = content.depth < 2;
    byId("level").append(...range(content.depth).map((level) =>
      element("option", { value: level }, level ? `${level}: clusters of clusters` : "0: clusters")));
    byId("level").onchange = ({ target }) => {
      this.level = Number(target.value);
      this.update();
    };
    byId("map").onkeydown = ({ key }) => ({
      ArrowLeft: () => this.step(-1), ArrowRight: () => this.step(1), Escape: () => this.pick(null),
    })[key]?.();

    const box = byId("search"), matches = byId("matches");
    let plainNames = null;
    box.oninput = () => {
      plainNames ??= content.names.map(plain);
      const states = search(box.value, plainNames);
      matches.replaceChildren(...states.map((state) => element("button", {
        onclick: () => {
          box.value = "";
          matches.replaceChildren();
          this.find(state);
        },
      }, content.names[state])));
      if (box.value.trim() && !states.length) matches.append(element("p", {}, "No such state."));
    };
    box.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault(); // or the same key would press the button that takes the focus
      matches.querySelector("button")?.click();
    };
    byId("pick-found").onclick = () => this.pick(this.found);
  }

  /** After the pins or the level change. */
  update() {
    const { posterior } = this;
    this.modes = posterior.modes();
    this.boundaries = null;
    const thumbnail = (levels) => this.clusterScene(levels[this.level]);
    showModes(this.modes, posterior, this, thumbnail, (mode) => {
      Object.assign(this, { mode: mode.number, place: null });
      this.showHierarchy();
    });
    showNumClusters(posterior.numClusters(this.level));
    showPins(posterior, this.everything, (pin) => this.setPins(posterior.pins.filter((one) => one !== pin)));
    this.showHierarchy();
    this.hint();
  }

  setPins(pins) {
    const posterior = this.everything.given(pins);
    if (!posterior.rows.length) {
      const others = pins.length > 1 ? " along with the other pins" : "";
      const words = pinInWords(pins.at(-1), this.content.names);
      return this.hint(`No hierarchy here has ${words}${others}, so it was not pinned.`);
    }
    Object.assign(this, { posterior, mode: null, place: null });
    this.update();
    if (this.plans) this.plan([this.plans.start, this.plans.goal]);
  }

  step(by) {
    const count = this.posterior.rows.length;
    this.place = ((this.place ?? (by > 0 ? -1 : 0)) + by + count) % count;
    this.showHierarchy();
  }

  showHierarchy() {
    const { posterior, place } = this, row = posterior.rows[place];
    const mode = this.modes.find(({ number }) => number === this.mode) ?? this.modes[0];
    this.labels = (place === null ? mode.levels : posterior.hierarchies[row])[this.level];
    this.clusters = this.clusterScene(this.labels);
    const number = place === null ? mode.number : this.content.family[row];
    for (const button of byId("modes").children) {
      button.ariaPressed = Number(button.dataset.number) === number;
    }
    const what = place === null ? `A typical member of mode ${number + 1}`
      : `Hierarchy ${whole(place + 1)} of ${whole(posterior.rows.length)} (${percent(posterior.weight(row))})`;
    byId("shown").textContent = `${what}: ${counted(countClusters(this.labels), "cluster")}`;
    this.compose();
  }

  clusterScene(labels) {
    const { edges, palette } = this.content, fillOf = matchedColours(this.content, labels, this.level);
    const strokeOf = new Uint8Array(edges.length / 2).map((_, edge) =>
      (labels[edges[2 * edge]] === labels[edges[2 * edge + 1]] ? 1 + fillOf[edges[2 * edge]] : 0));
    return { fills: palette, fillOf, strokes: [[GREY, 0.6], ...palette.map((one) => [one, 1])], strokeOf };
  }

  /** Put together what the map shows. */
  compose() {
    const { posterior, plans, picked, traced, content } = this, subject = this.hovered ?? this.found;
    const scene = { ...this.clusters, lines: [], marks: [], hasNames: byId("names").checked };
    const mates = subject === null ? null : posterior.mates(subject, this.level);
    if (mates) {
      Object.assign(scene, { fills: BLUES, fillOf: shadesOf(mates) });
      scene.strokes = scene.strokes.map(() => [PALE, 1]);
      scene.marks.push([subject, ""]);
    }
    if (byId("boundaries").checked) {
      scene.strokeOf = this.boundaries ??= shadesOf(posterior.boundaries(this.level));
      scene.strokes = FIRES.map((colour, shade) => [colour, 1 + (2.5 * shade) / SHADES]);
    }
    for (const [key, times] of traced || !plans ? [] : plans.moves) {
      const share = times / plans.count, colour = `rgba(26, 26, 26, ${0.15 + 0.85 * share})`;
      scene.lines.push([Math.floor(key / content.size), key % content.size, colour, 1 + 6 * share]);
    }
    traced?.slice(1).forEach((state, step) => scene.lines.push([traced[step], state, INK, 5]));
    for (const { first, second, isTogether } of posterior.pins) {
      scene.lines.push([first, second, isTogether ? "#5b2a86" : "#c00000", 3, !isTogether]);
      scene.marks.push([first, ""], [second, ""]);
    }
    if (plans) scene.marks.push([plans.start, "start"], [plans.goal, "goal"]);
    if (picked !== null) scene.marks.push([picked, this.tool === "plan" ? "start" : "pin"]);
    showMates(subject, mates, content.names);
    byId("mates").className = mates && this.map.x(subject) < this.map.width / 3 ? "right" : "";
    byId("pick-found").hidden = this.found === null;
    byId("mate-scale").hidden = !mates;
    byId("boundary-scale").hidden = !byId("boundaries").checked;
    this.map.show(scene);
  }

  hover(state) {
    if (state === this.hovered) return;
    this.hovered = state;
    this.compose();
  }

  find(state) {
    Object.assign(this, { found: state, hovered: null });
    this.map.goTo(state);
    this.compose();
    byId("pick-found").focus();
  }

  /** A click on a state, or on nothing. Each two states make a plan or a pin. */
  pick(state) {
    const first = this.picked, isSecond = first !== null && state !== null && state !== first;
    Object.assign(this, { picked: first === null ? state : null, found: null });
    this.hint();
    if (isSecond) {
      this.hovered = null; // so that the result shows at once
      const pin = { first, second: state, isTogether: this.tool === "together", level: this.level };
      if (this.tool === "plan") this.plan([first, state]);
      else this.setPins([...this.posterior.pins, pin]);
    }
    this.compose();
  }

  /** Simulate plans in short spells, so that the page stays responsive. */
  plan(ends) {
    const plans = this.plans = ends && new Plans(this.posterior, this.graph, ...ends);
    const trace = (path) => {
      this.traced = path;
      this.compose();
    };
    const advance = () => {
      if (this.plans !== plans) return;
      plans?.extend(40);
      showPlans(plans, trace);
      trace(null);
      if (plans && !plans.isDone) setTimeout(advance);
    };
    advance();
  }

  hint(refusal = null) {
    const [first, second] = this.tool === "plan" ? ["a start", "a goal"] : ["a state", "another"];
    byId("hint").className = refusal ? "bad" : "";
    byId("hint").textContent = refusal ?? (this.picked !== null ? `Now click ${second}.`
      : `Hover on a state to see who shares its cluster. Click ${first}, then ${second}.`);
  }
}

let explorer = null;
readContent(byId("content").textContent).then((content) => {
  byId("mate-scale").style.setProperty("--ramp", BLUES.join());
  byId("boundary-scale").style.setProperty("--ramp", FIRES.join());
  explorer = new Explorer(content);
}).catch((error) => {
  byId("hint").textContent = `The explorer could not start. It needs a browser from 2023 or later. ${error}`;
});
