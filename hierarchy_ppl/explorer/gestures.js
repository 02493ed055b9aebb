// What a mouse or fingers do on the map: hover, click or tap, drag, and scroll or pinch.

const SLACK = { mouse: 6, finger: 16 }; // in pixels: how far a click may miss, or slide

function listenTo(map, { onHover, onClick }) {
  const { canvas } = map, held = new Map(); // each pointer that is down, and where it last was
  let isClick = false;
  const placeOf = (event) => [event.offsetX, event.offsetY];
  const slackOf = (event) => (event.pointerType === "mouse" ? SLACK.mouse : SLACK.finger);
  const stateUnder = (event) => map.stateAt(...placeOf(event), slackOf(event));
  const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

  canvas.onpointerdown = (event) => {
    if (event.button) return;
    held.set(event.pointerId, placeOf(event));
    isClick = held.size === 1;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const before = held.get(event.pointerId), now = placeOf(event);
    if (!before) return onHover(stateUnder(event));
    isClick &&= apart(before, now) < slackOf(event);
    if (isClick) return;
    const other = [...held.values()].find((place) => place !== before);
    held.set(event.pointerId, now);
    map.pan((now[0] - before[0]) / held.size, (now[1] - before[1]) / held.size);
    if (!other) return;
    const factor = Math.max(apart(now, other), 1) / Math.max(apart(before, other), 1);
    map.zoom(factor, (now[0] + other[0]) / 2, (now[1] + other[1]) / 2);
  };
  canvas.onpointerup = (event) => {
    if (held.delete(event.pointerId) && isClick) onClick(stateUnder(event));
  };
  canvas.onpointercancel = (event) => held.delete(event.pointerId);
  canvas.onpointerleave = () => onHover(null);
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    map.zoom(Math.exp(-pixels / 400), ...placeOf(event));
  }, { passive: false });
  new ResizeObserver(() => map.resize()).observe(canvas);
}
