// The world on a canvas, with panning and zooming. It draws a "scene", which main.js composes:
//   fills, fillOf      colours, and each state's index into them
//   strokes, strokeOf  [colour, relative width], and each edge's index into them
//   lines              [first, second, colour, pixels, isDashed], drawn over the edges
//   marks              [state, tag], which are ringed and named before the rest
//   hasNames           whether to name the rest

const INK = "#1a1a1a", FONT = "12px system-ui, sans-serif";
const MOST_NAMES = 160, LONGEST_ON_MAP = 28, CELL = 4, DRAG = 4;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

class WorldMap {
  constructor(canvas, content) {
    Object.assign(this, { canvas, content, scene: null, isFitted: true });
    const { points, edges, size } = content;
    this.extent = [0, 1].map((axis) =>
      range(size).reduce((most, state) => Math.max(most, points[2 * state + axis]), 0));
    const lengths = new Float32Array(edges.length / 2).map((_, edge) => {
      const a = 2 * edges[2 * edge], b = 2 * edges[2 * edge + 1];
      return Math.hypot(points[a] - points[b], points[a + 1] - points[b + 1]);
    }).sort();
    // The usual room between states, as a share of the whole.
    this.gap = Math.min(lengths[lengths.length >> 2] || 1, 1 / Math.sqrt(size));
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
    const room = [this.width * 0.86, this.height * 0.86];
    this.scale = Math.max(1, Math.min(...room.map((side, axis) => side / (this.extent[axis] || 1))));
    this.fittedScale = this.scale;
    this.centre = this.extent.map((side) => side / 2);
    this.isFitted = true;
    this.redraw();
  }

  x(state) {
    return this.width / 2 + (this.content.points[2 * state] - this.centre[0]) * this.scale;
  }

  y(state) {
    return this.height / 2 - (this.content.points[2 * state + 1] - this.centre[1]) * this.scale;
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

  stateAt(x, y) {
    let nearest = null, least = (this.radius + 6) ** 2;
    for (let state = 0; state < this.content.size; state++) {
      const square = (this.x(state) - x) ** 2 + (this.y(state) - y) ** 2;
      if (square < least) [nearest, least] = [state, square];
    }
    return nearest;
  }

  listen({ onHover, onClick }) {
    const { canvas } = this;
    let held = null, isDragging = false;
    const stateUnder = (event) => this.stateAt(event.offsetX, event.offsetY);
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      [held, isDragging] = [event, false];
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!held) return onHover(stateUnder(event));
      const right = event.clientX - held.clientX, down = event.clientY - held.clientY;
      isDragging ||= Math.hypot(right, down) > DRAG;
      if (isDragging) {
        this.pan(right, down);
        held = event;
      }
    });
    canvas.addEventListener("pointerup", (event) => {
      if (held && !isDragging) onClick(stateUnder(event));
      held = null;
    });
    canvas.addEventListener("pointercancel", () => (held = null));
    canvas.addEventListener("pointerleave", () => onHover(null));
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.zoom(Math.exp(-pixels / 400), event.offsetX, event.offsetY);
    }, { passive: false });
    new ResizeObserver(() => this.resize()).observe(canvas);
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
    const states = range(this.content.size);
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
    if (scene.marks) this.drawNames(pen, xs, ys, visible);
  }

  drawEdges(pen, xs, ys, beyond) {
    const { edges } = this.content, { strokes, strokeOf } = this.scene;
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

  /** Names go wherever they cover no state and no other name, so zooming in shows more. */
  drawNames(pen, xs, ys, visible) {
    const { radius } = this, { names } = this.content, columns = Math.ceil(this.width / CELL) + 1;
    const taken = new Uint8Array(columns * (Math.ceil(this.height / CELL) + 1));
    const STATE = 1, NAME = 2;
    const cells = (left, top, width, height) => {
      const found = [];
      for (let row = Math.floor(top / CELL); row * CELL < top + height; row++) {
        for (let column = Math.floor(left / CELL); column * CELL < left + width; column++) {
          found.push(row * columns + column);
        }
      }
      return found;
    };
    const write = (state, text, reach, avoided) => {
      const width = pen.measureText(text).width, x = xs[state], y = ys[state];
      const spots = !reach ? [[x - width / 2, y - 6]] : [
        [x + reach, y - 6], [x - reach - width, y - 6],
        [x - width / 2, y - reach - 12], [x - width / 2, y + reach],
        [x + reach - 3, y - reach - 9], [x - reach - width + 3, y + reach - 3],
      ];
      const spot = spots.find(([left, top]) => left >= 0 && top >= 0 && left + width < this.width
        && top + 12 < this.height && cells(left, top, width, 12).every((cell) => taken[cell] < avoided));
      if (!spot) return false;
      for (const cell of cells(...spot, width, 12)) taken[cell] = NAME;
      Object.assign(pen, { strokeStyle: "#ffffffdd", lineWidth: 3, lineJoin: "round" });
      pen.strokeText(text, spot[0], spot[1] + 10);
      pen.fillText(text, spot[0], spot[1] + 10);
      return true;
    };
    const marks = new Map(this.scene.marks), isCrowded = visible.length > 4 * MOST_NAMES;
    for (const state of isCrowded ? [] : visible) {
      for (const cell of cells(xs[state] - radius, ys[state] - radius, 2 * radius, 2 * radius)) {
        taken[cell] = STATE;
      }
    }
    Object.assign(pen, { fillStyle: INK, font: `bold ${FONT}` });
    for (const [state, tag] of marks) {
      Object.assign(pen, { strokeStyle: INK, lineWidth: 2 });
      pen.beginPath();
      pen.arc(xs[state], ys[state], radius + 3, 0, 2 * Math.PI);
      pen.stroke();
      const text = (tag ? `${tag}: ` : "") + cut(names[state], LONGEST_ON_MAP);
      if (!write(state, text, radius + 8, STATE)) write(state, text, radius + 8, NAME);
    }
    if (isCrowded || !this.scene.hasNames) return;
    Object.assign(pen, { fillStyle: "#222", font: FONT });
    let written = 0;
    for (const state of visible) {
      if (written >= MOST_NAMES || marks.has(state)) continue;
      const text = cut(names[state], LONGEST_ON_MAP);
      const fitsItsDisc = radius >= 8 && pen.measureText(text).width < 2 * radius - 3;
      written += fitsItsDisc ? write(state, text, 0, NAME) : write(state, text, radius + CELL + 1, STATE);
    }
  }
}

function cut(text, longest) {
  const marks = [...text];
  return marks.length > longest ? `${marks.slice(0, longest - 1).join("")}…` : text;
}
