// What the user has chosen, and what follows from each choice.

class Explorer {
  constructor(content, world, run) {
    Object.assign(this, { content, map: new WorldMap(byId("map"), world) });
    this.listen();
    this.show(world, run);
  }

  get tool() {
    return document.querySelector("[name=tool]:checked").value;
  }

  listen() {
    const { map, content } = this;
    listenTo(map, { onHover: (state) => this.hover(state), onClick: (state) => this.pick(state) });
    listenToSearch(() => map.world, (state) => this.find(state));
    byId("zoom-in").onclick = () => map.zoom(1.6);
    byId("zoom-out").onclick = () => map.zoom(1 / 1.6);
    byId("fit").onclick = () => map.fit();
    byId("previous").onclick = () => this.step(-1);
    byId("next").onclick = () => this.step(1);
    byId("boundaries").onchange = byId("names").onchange = () => this.compose();
    byId("tools").onchange = () => {
      this.picked = null;
      this.hint();
      this.compose();
    };
    byId("pick-found").onclick = () => this.pick(this.found);
    byId("forget").onclick = () => this.plan(null);
    byId("level").onchange = ({ target }) => {
      this.level = Number(target.value);
      this.update();
    };
    byId("map").onkeydown = ({ key }) => ({
      ArrowLeft: () => this.step(-1), ArrowRight: () => this.step(1), Escape: () => this.pick(null),
    })[key]?.();
    for (const { label } of content.runs) byId("run").append(element("option", {}, label));
    byId("run").onchange = () => this.choose(byId("run").selectedIndex);
  }

  async choose(number) {
    const { content, map } = this, wanted = content.runs[number].world;
    const world = wanted === map.world.number ? map.world : await readWorld(content, wanted);
    const run = await readRun(content, number, world.size);
    if (number === byId("run").selectedIndex) this.show(world, run);
  }

  /** On the same world, the pins, the journey and the view stay, so that people can be compared. */
  show(world, run) {
    const isSameWorld = world === this.posterior?.world, depth = run.levels.length;
    const pins = isSameWorld ? this.posterior.pins.filter(({ level }) => level < depth) : [];
    if (!isSameWorld) {
      // The colours are about `subject`, which is the state last hovered on, found or tapped.
      Object.assign(this, { hovered: null, subject: null, found: null, picked: null, level: 0 });
      this.graph = graphOf(world);
      this.map.setWorld(world);
      this.plans = this.traced = null;
      byId("names").checked = !world.isGrid;
    }
    showRun(world, run);
    byId("level").value = this.level = Math.min(this.level, depth - 1);
    this.setPins(pins, world, run);
  }

  setPins(pins, world = this.posterior.world, run = this.posterior.run) {
    this.posterior = new Posterior(world, run, pins);
    showPins(this.posterior, this.content, (pin) => this.setPins(pins.filter((one) => one !== pin)));
    this.update();
    this.plan(this.plans && [this.plans.start, this.plans.goal]);
  }

  /** A new pin replaces any on the same pair. */
  addPin(pin) {
    const pins = [...this.posterior.pins.filter((other) => !isSamePair(pin, other)), pin];
    if (areContradictory(pins)) {
      return this.hint(`${pinInWords(pin, this.posterior)} contradicts the other pins, so it was not pinned.`);
    }
    this.setPins(pins);
    if (!byId("remedy").hidden) byId("pinned").scrollIntoView({ block: "nearest" });
  }

  /** After the posterior or the level changes. */
  update() {
    const { posterior, level, content } = this;
    // `place` is that of the shown one of `partitions`, or null to show the mode numbered `mode`.
    Object.assign(this, { modes: posterior.modes(level), partitions: posterior.partitions(level) });
    this.mode = this.place = this.boundaries = null;
    const thumbnail = (labels) => clusterScene(posterior, level, labels, content.palette);
    showModes(this.modes, posterior, level, thumbnail, (mode) => {
      Object.assign(this, { mode: mode.number, place: null, subject: null });
      this.showPartition();
    });
    showNumClusters(posterior.numClusters(level));
    byId("basis").textContent = `From ${basisOf(posterior)}`;
    this.showPartition();
    this.hint();
  }

  step(by) {
    const count = this.partitions.length;
    if (!count) return;
    this.place = ((this.place ?? (by > 0 ? -1 : 0)) + by + count) % count;
    this.subject = null;
    this.showPartition();
  }

  showPartition() {
    const { posterior, place, partitions, modes, content } = this;
    const shown = place === null ? modes.find(({ number }) => number === this.mode) ?? modes[0] : partitions[place];
    Object.assign(this, { labels: null, key: [], clusters: blankScene(posterior.world) });
    this.title = "Nothing agrees with the pins";
    if (shown) {
      const { labels } = shown, number = shown.number ?? shown.family;
      const what = place === null ? `Typical of mode ${number + 1}`
        : `No. ${whole(place + 1)} of ${whole(partitions.length)} (${percent(shown.mass)})`;
      this.title = `${what}: ${counted(countClusters(labels), "cluster")}`;
      this.labels = labels;
      this.clusters = clusterScene(posterior, this.level, labels, content.palette);
      this.key = clusterKey(labels, this.clusters, posterior.world.names, (cluster) => {
        this.map.show(cluster === null ? this.scene : singledOut(this.scene, labels, cluster));
      });
      for (const button of byId("modes").children) button.ariaPressed = Number(button.dataset.number) === number;
    }
    this.compose();
  }

  /** Put together the map, its title and its key. */
  compose() {
    const { posterior, subject, level, map } = this, { names } = posterior.world;
    const mates = this.labels && subject !== null ? posterior.mates(subject, level) : null;
    const boundaries = this.labels && byId("boundaries").checked ? this.boundaries ??= posterior.boundaries(level) : null;
    map.show(this.scene = sceneOf(this, mates, boundaries));
    showMates(subject, mates, names);
    byId("mates").className = mates && map.x(subject) < map.width / 2 ? "right" : "";
    byId("shown").textContent = mates ? `Who is with ${names[subject]}` : this.title;
    byId("key").replaceChildren(...(boundaries ? [scaleKey("P(boundary)", FIRES)] : []),
      ...(mates ? [scaleKey("P(same cluster)", BLUES)] : this.key));
    byId("pick-found").hidden = this.found === null || this.tool === "look";
  }

  hover(state) {
    if (state === this.hovered) return;
    this.hovered = this.subject = state;
    this.compose();
  }

  find(state) {
    Object.assign(this, { found: state, subject: state, hovered: null });
    this.map.goTo(state);
    this.compose();
    byId("pick-found").focus();
  }

  /** A click or tap on a state, or on nothing. Each two states make a plan or a pin. */
  pick(state) {
    const { picked: first, tool } = this, isSecond = first !== null && state !== null && state !== first;
    this.picked = first === null && tool !== "look" ? state : null;
    Object.assign(this, { found: null, subject: isSecond ? null : state }); // a result shows at once
    this.hint();
    if (isSecond && tool === "plan") {
      this.plan([first, state]);
      byId("routes").scrollIntoView({ block: "nearest" });
    } else if (isSecond) {
      this.addPin({ first, second: state, isTogether: tool === "together", level: this.level });
    }
    this.compose();
  }

  /** Simulate plans in short spells, so that the page stays responsive. */
  plan(ends) {
    const plans = this.plans = ends && new Plans(this.posterior, this.graph, ...ends);
    const trace = (path) => {
      this.traced = path;
      if (path) this.map.include(path);
      this.compose();
    };
    const advance = (isFirst) => {
      if (this.plans !== plans) return;
      plans?.extend(40);
      showPlans(plans, trace);
      if (plans && (isFirst || plans.isDone)) this.map.include([...ends, ...commonRoutes(plans).flatMap(([path]) => path)]);
      trace(null);
      if (plans && !plans.isDone) setTimeout(advance);
    };
    advance(true);
  }

  hint(refusal = null) {
    const { tool, picked } = this, verb = IS_TOUCH ? "Tap" : "Click";
    const [first, second] = tool === "plan" ? ["a start", "a goal"] : ["a state", "another"];
    const look = `${IS_TOUCH ? "Tap" : "Hover on"} a state to see who shares its cluster.`;
    byId("hint").className = refusal ? "bad" : "";
    byId("hint").textContent = refusal ?? (picked !== null ? `Now ${verb.toLowerCase()} ${second}.`
      : tool === "look" ? look : `${IS_TOUCH ? "" : `${look} `}${verb} ${first}, then ${second}.`);
  }
}

const IS_TOUCH = matchMedia("(hover: none) and (pointer: coarse)").matches;
let explorer = null;

async function start() {
  const content = JSON.parse(byId("content").textContent), world = await readWorld(content, 0);
  if (IS_TOUCH) document.querySelector("[value=look]").checked = true;
  explorer = new Explorer(content, world, await readRun(content, 0, world.size));
}

start().catch((error) => {
  byId("hint").textContent = `The explorer could not start. It needs a browser from 2023 or later. ${error}`;
});
