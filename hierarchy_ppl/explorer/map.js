// The world on a canvas, with panning and zooming. It draws a "scene", which scene.js composes:
//   fills, fillOf      colours, and each state's index into them
//   strokes, strokeOf  [colour, relative width], and each edge's index into them
//   lines              [first, second, colour, pixels, isDashed], drawn over the edges
//   marks              [state, tag], which are ringed and named before the rest
//   hasNames           whether to name the rest

const FILLED = 0.86; // the share of the canvas's width or height that a fitted picture takes

class WorldMap {
  constructor(canvas, world) {
    this.canvas = canvas;
    this.setWorld(world);
  }

  setWorld(world) {
    Object.assign(this, { world, scene: null, isFitted: true });
    const { points, edges, size } = world;
    this.extent = [0, 1].map((axis) =>
      range(size).reduce((most, state) => Math.max(most, points[2 * state + axis]), 0));
    const lengths = new Float32Array(edges.length / 2).map((_, edge) => {
      const a = 2 * edges[2 * edge], b = 2 * edges[2 * edge + 1];
      return Math.hypot(points[a] - points[b], points[a + 1] - points[b + 1]);
    }).sort();
    // The usual room between states, as a share of the whole.
    this.gap = Math.min(lengths[lengths.length >> 2] || 1, 1 / Math.sqrt(size));
    this.resize();
  }

  resize() {
    const { canvas } = this;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    if (this.isFitted) this.fit();
    this.draw();
  }

  fit() {
    const room = [this.width * FILLED, this.height * FILLED];
    this.scale = Math.max(1, Math.min(...room.map((side, axis) => side / (this.extent[axis] || 1))));
    this.fittedScale = this.scale;
    this.centre = this.extent.map((side) => side / 2);
    this.isFitted = true;
    this.redraw();
  }

  x(state) {
    return this.width / 2 + (this.world.points[2 * state] - this.centre[0]) * this.scale;
  }

  y(state) {
    return this.height / 2 - (this.world.points[2 * state + 1] - this.centre[1]) * this.scale;
  }

  get radius() {
    return clamp(0.3 * this.gap * this.scale, 1, 16);
  }

  pan(right, down) {
    this.centre = [this.centre[0] - right / this.scale, this.centre[1] + down / this.scale];
    this.isFitted = false;
    this.redraw();
  }

  /** Zoom, keeping the point (x, y) of the canvas where it is. */
  zoom(factor, x = this.width / 2, y = this.height / 2) {
    this.pan(this.width / 2 - x, this.height / 2 - y);
    this.scale = clamp(this.scale * factor, this.fittedScale / 4, 2000 / this.gap);
    this.pan(x - this.width / 2, y - this.height / 2);
  }

  /** Bring a state to the middle, near enough to read the names around it. */
  goTo(state) {
    this.pan(this.width / 2 - this.x(state), this.height / 2 - this.y(state));
    this.zoom(Math.max(1, 30 / (this.gap * this.scale)));
  }

  /** Pan, and zoom out if need be, so that all these states are in view. */
  include(states) {
    const [[left, right], [top, bottom]] = [(one) => this.x(one), (one) => this.y(one)].map((place) =>
      states.map(place).reduce(([low, high], at) => [Math.min(low, at), Math.max(high, at)], [Infinity, -Infinity]));
    if (left > 0 && top > 0 && right < this.width && bottom < this.height) return;
    this.pan((this.width - left - right) / 2, (this.height - top - bottom) / 2);
    this.zoom(Math.min(1, (FILLED * this.width) / (right - left), (FILLED * this.height) / (bottom - top)));
  }

  stateAt(x, y, slack) {
    let nearest = null, least = (this.radius + slack) ** 2;
    for (let state = 0; state < this.world.size; state++) {
      const square = (this.x(state) - x) ** 2 + (this.y(state) - y) ** 2;
      if (square < least) [nearest, least] = [state, square];
    }
    return nearest;
  }

  show(scene) {
    this.scene = scene;
    this.redraw();
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.draw();
    });
  }

  draw() {
    if (!this.scene || !this.width) return;
    const { scene, radius } = this, pen = this.canvas.getContext("2d");
    const states = range(this.world.size);
    const xs = states.map((state) => this.x(state)), ys = states.map((state) => this.y(state));
    // Which sides of the canvas each state lies beyond, as bits.
    const beyond = states.map((state) => (xs[state] < -radius) | (xs[state] > this.width + radius) << 1
      | (ys[state] < -radius) << 2 | (ys[state] > this.height + radius) << 3);
    const visible = states.filter((state) => !beyond[state]);
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, this.width, this.height);
    this.drawEdges(pen, xs, ys, beyond);
    pen.lineCap = "round";
    for (const [first, second, colour, pixels, isDashed] of scene.lines ?? []) {
      Object.assign(pen, { strokeStyle: colour, lineWidth: pixels });
      pen.setLineDash(isDashed ? [4, 7] : []);
      pen.beginPath();
      pen.moveTo(xs[first], ys[first]);
      pen.lineTo(xs[second], ys[second]);
      pen.stroke();
    }
    pen.setLineDash([]);
    Object.assign(pen, { strokeStyle: "#00000055", lineWidth: 0.7, lineCap: "butt" });
    for (const state of visible) {
      pen.fillStyle = scene.fills[scene.fillOf[state]];
      if (radius < 2.5) {
        pen.fillRect(xs[state] - radius, ys[state] - radius, 2 * radius, 2 * radius);
      } else {
        pen.beginPath();
        pen.arc(xs[state], ys[state], radius, 0, 2 * Math.PI);
        pen.fill();
        if (radius > 4) pen.stroke();
      }
    }
    if (scene.marks) drawNames(this, pen, xs, ys, visible);
  }

  drawEdges(pen, xs, ys, beyond) {
    const { edges } = this.world, { strokes, strokeOf } = this.scene;
    const kinds = strokes.map(() => []);
    for (let edge = 0; edge < strokeOf.length; edge++) {
      if (!(beyond[edges[2 * edge]] & beyond[edges[2 * edge + 1]])) kinds[strokeOf[edge]].push(edge);
    }
    strokes.forEach(([colour, width], kind) => {
      // Lines of a pixel or less are drawn many times faster, which a crowded view needs.
      const pixels = clamp(this.radius / 4, 0.4, 2) * width;
      pen.lineWidth = kinds[kind].length > 2000 ? Math.min(pixels, 1 / devicePixelRatio) : pixels;
      pen.strokeStyle = colour;
      pen.beginPath();
      for (const edge of kinds[kind]) {
        const first = edges[2 * edge], second = edges[2 * edge + 1];
        pen.moveTo(xs[first], ys[first]);
        pen.lineTo(xs[second], ys[second]);
      }
      pen.stroke();
    });
  }
}
