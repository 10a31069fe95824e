// A canvas with axes, a tooltip and a click that chooses a layer; and one whose x axis is the shared window of time.

const COLOURS = {
  matrix: "#3568cf",
  vector: "#1fa08b",
  ddr: "#eb9b34",
  link: "#8a63c9",
  overhead: "#9aa4b2",
  spill: "#d93a26",
  fill: "#f6b21b",
  chosen: "#e6007e",
  chosenBand: "#e6007e1c",
  ink: "#1c2430",
  muted: "#5d6878",
  strip: "#1c3c700d",
  grid: "#e8ebf0",
};
const FONT = `11.5px ${getComputedStyle(document.body).fontFamily}`;

function showLegend(id, entries) {
  const entry = ([colour, label]) => element("span", {}, element("i", { style: `background: ${colour}` }), label);
  byId(id).replaceChildren(...entries.map(entry));
}

function showTooltip(lines, event) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !lines;
  if (!lines) return;
  tooltip.replaceChildren(...lines.map((line) => element("p", {}, line)));
  tooltip.style.left = "0"; // Or the window's edge would squeeze it while it is measured.
  const beside = (at, size, room) => `${Math.max(0, at + 14 + size < room ? at + 14 : at - 14 - size)}px`;
  tooltip.style.top = beside(event.clientY, tooltip.offsetHeight, innerHeight);
  tooltip.style.left = beside(event.clientX, tooltip.offsetWidth, document.documentElement.clientWidth);
}

/** Maps `from` to the pixel `first` and `to` to `last`. */
function linearScale(from, to, first, last) {
  const slope = (last - first) / (to - from);
  const scale = (value) => first + (value - from) * slope;
  return Object.assign(scale, { invert: (pixel) => from + (pixel - first) / slope });
}

/** 1, 2 or 5 times a power of ten, so that `length` holds at most `most` of them. */
function roundStep(length, most) {
  const power = 10 ** Math.floor(Math.log10(length / most));
  return power * [1, 2, 5, 10].find((factor) => factor * power * most >= length * (1 - 1e-9));
}

/** Pairs of a value and its label, which counts in `unit`s. */
function roundTicks(from, to, most, unit = 1) {
  const step = roundStep((to - from) / unit, Math.max(2, most));
  const ticks = [];
  for (let i = Math.ceil(from / unit / step); i * step * unit <= to * (1 + 1e-9); ++i) {
    ticks.push([Math.abs(i) * step * unit, formatTick(Math.abs(i) * step, step)]);
  }
  return ticks;
}

/** A subclass has `paint()`, and `itemAt(x, y)`, which gives `{lines, layer}` or nothing. */
class Plot {
  constructor(parent, view, plan, { label, height, margins }) {
    Object.assign(this, { view, plan, height, margins });
    this.canvas = element("canvas", { role: "img", ariaLabel: label, style: `height: ${height}px` });
    this.frame = parent.appendChild(element("div", { className: "plot" }, this.canvas));
    this.pen = this.canvas.getContext("2d", { alpha: false });
    this.canvas.onpointermove = (event) => this.hover(event);
    this.canvas.onpointerleave = () => showTooltip(null);
    this.canvas.onclick = (event) => this.click(event);
    for (const change of ["choice", "layout"]) view.addEventListener(change, () => this.draw());
  }

  hover(event) {
    showTooltip(this.#itemUnder(event)?.lines, event);
  }

  click(event) {
    const layer = this.#itemUnder(event)?.layer;
    if (layer) this.view.choose(layer.name);
  }

  /** A click has whole pixels where a move has fractions, and the two must agree. */
  #itemUnder({ clientX, clientY }) {
    const { x, y } = this.canvas.getBoundingClientRect();
    return this.itemAt(Math.floor(clientX) - Math.round(x) + 0.5, Math.floor(clientY) - Math.round(y) + 0.5);
  }

  draw() {
    const { canvas, pen, height } = this;
    const [top, right, bottom, left] = this.margins;
    const width = Math.max(canvas.clientWidth, left + right + 40);
    Object.assign(this, { top, left, right: width - right, bottom: height - bottom });
    this.chosen = this.view.chosenIn(this.plan);
    const density = Math.ceil(devicePixelRatio); // A fraction would leave seams between bars one pixel wide.
    canvas.width = width * density;
    canvas.height = height * density;
    pen.scale(density, density);
    Object.assign(pen, { font: FONT, textBaseline: "middle" });
    this.box(0, 0, width + 1, height + 1, "#fff");
    this.paint();
  }

  contains(x, y) {
    return x >= this.left && x < this.right && y >= this.top && y < this.bottom;
  }

  clipped(paint) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(this.left, this.top, this.right - this.left, this.bottom - this.top);
    this.pen.clip();
    paint();
    this.pen.restore();
  }

  box(x, y, width, height, colour) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(x, y, width, height);
  }

  line(points, colour, width = 1, dashes = []) {
    const { pen } = this;
    Object.assign(pen, { strokeStyle: colour, lineWidth: width });
    pen.setLineDash(dashes);
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(x, y);
    pen.stroke();
    pen.setLineDash([]);
  }

  /** With a `halo`, it stays legible over the picture. */
  text(text, x, y, { align = "left", colour = COLOURS.muted, halo = false } = {}) {
    Object.assign(this.pen, {
      textAlign: align,
      fillStyle: colour,
      strokeStyle: "#fff",
      lineWidth: 3,
      lineJoin: "round",
    });
    if (halo) this.pen.strokeText(text, x, y);
    this.pen.fillText(text, x, y);
  }

  /** A layer's name differs from its neighbours' near its end, so the start is what goes. */
  fitted(name, width) {
    if (this.pen.measureText(name).width <= width) return name;
    let kept = name.slice(-Math.ceil(width / 4));
    while (kept.length > 0 && this.pen.measureText(`…${kept}`).width > width) kept = kept.slice(1);
    return `…${kept}`;
  }

  /** Centred on `x`, as far as the plot's edges allow. */
  nameLayer(layer, x, y) {
    const shown = this.fitted(layer.name, Math.min(280, this.right - this.left));
    const half = this.pen.measureText(shown).width / 2;
    const colour = layer === this.chosen ? COLOURS.chosen : COLOURS.ink;
    this.text(shown, clamp(x, this.left + half, this.right - half), y, { align: "center", colour, halo: true });
  }

  xAxis(scale, ticks, title) {
    this.box(this.left, this.bottom, this.right - this.left, 1, "#b8c0cc");
    for (const [value, label] of ticks) {
      const x = Math.min(Math.round(scale(value)), this.right - 1);
      this.box(x, this.bottom, 1, 4, "#b8c0cc");
      this.text(label, x, this.bottom + 13, { align: "center" });
    }
    if (title) this.text(title, (this.left + this.right) / 2, this.bottom + 29, { align: "center" });
  }

  yAxis(scale, ticks, title) {
    for (const [value, label] of ticks) {
      const y = Math.round(scale(value));
      this.box(this.left, y, this.right - this.left, 1, COLOURS.grid);
      this.text(label, this.left - 7, y, { align: "right" });
    }
    this.pen.save();
    this.pen.translate(this.left - 50, (this.top + this.bottom) / 2);
    this.pen.rotate(-Math.PI / 2);
    this.text(title, 0, 0, { align: "center" });
    this.pen.restore();
  }
}

/** Dragging zooms time, and also the interval `rows` if the plot has one, which its scale `y` maps. */
class TimePlot extends Plot {
  #drag = null;
  #dragged = false;

  constructor(parent, view, plan, { label, height, above = 0, rows = null }) {
    super(parent, view, plan, { label, height, margins: [8 + above, 24, 24, 128] });
    this.rows = rows;
    this.brush = this.frame.appendChild(element("div", { className: "brush", hidden: true }));
    this.canvas.onpointerdown = (event) => this.#press(event);
    this.canvas.onpointerup = (event) => this.#release(event);
    this.canvas.onpointercancel = () => this.#endDrag();
    this.canvas.ondblclick = () => view.showAll();
    this.canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    view.addEventListener("window", () => this.draw());
  }

  paint() {
    const { from, to } = this.view.time;
    this.x = linearScale(from, to, this.left, this.right);
    this.paintOverTime();
    const ticks = roundTicks(from, to, (this.right - this.left) / 80);
    this.xAxis(
      this.x,
      ticks.map(([value, label]) => [value, `${label} ms`]),
    );
  }

  /** Calls `visit(first, end)` with the steps from `first` up to `end`, for each run of one layer in the window. */
  eachRun(visit) {
    const { layer } = this.plan.steps;
    const last = this.plan.stepAt(this.view.time.to);
    for (let first = this.plan.stepAt(this.view.time.from), end = first; first <= last; first = end) {
      while (end <= last && layer[end] === layer[first]) ++end;
      visit(first, end);
    }
  }

  /** Shades the times at which the chosen layer runs, and marks them along the top. */
  shadeChosen() {
    if (!this.chosen) return;
    const { layer, edge } = this.plan.steps;
    let reached = this.left;
    this.eachRun((first, end) => {
      if (layer[first] !== this.chosen.order) return;
      const from = Math.max(reached, Math.floor(this.x(edge[first])));
      const to = Math.min(this.right, Math.floor(this.x(edge[end])) + 1);
      if (to <= from) return;
      this.box(from, this.top, to - from, this.bottom - this.top, COLOURS.chosenBand);
      this.box(from, 2, to - from, 4, COLOURS.chosen);
      reached = to;
    });
  }

  /** Adds `amount` to each pixel of the plot that lies between two times, or a part of it to one that partly does. */
  spread(pixels, start, end, amount) {
    const [from, to] = [Math.max(0, this.x(start) - this.left), Math.min(pixels.length, this.x(end) - this.left)];
    for (let pixel = Math.floor(from); pixel < to; ++pixel) {
      pixels[pixel] += amount * (Math.min(to, pixel + 1) - Math.max(from, pixel));
    }
  }

  /** A bar for each pixel, in a strip where `full` is the whole height. */
  bars(pixels, full, top, height, colour) {
    pixels.forEach((value, pixel) => {
      const tall = Math.max(1, (height * value) / full);
      if (value > 0) this.box(this.left + pixel, top + height - tall, 1, tall, colour);
    });
  }

  hover(event) {
    const drag = this.#drag;
    if (!drag) return super.hover(event);
    const [x, y] = [event.offsetX, event.offsetY];
    this.#dragged ||= Math.hypot(x - drag.x, y - drag.y) > 4;
    if (!this.#dragged) return;
    showTooltip(null);
    if (drag.pans) {
      this.view.move(() => {
        this.view.time.pan(this.x.invert(drag.x) - this.x.invert(x));
        this.rows?.pan(this.y.invert(drag.y) - this.y.invert(y));
      });
      Object.assign(drag, { x, y });
    } else {
      const [left, right, top, bottom] = this.#dragBox(event);
      this.brush.style = `left: ${left}px; top: ${top}px; width: ${right - left}px; height: ${bottom - top}px`;
      this.brush.hidden = false;
    }
  }

  click(event) {
    if (!this.#dragged) super.click(event);
  }

  /** A level drag takes the whole height. */
  #dragBox({ offsetX, offsetY }) {
    const between = (a, b, least, most) => [Math.min(a, b), Math.max(a, b)].map((at) => clamp(at, least, most));
    const tall = this.rows && Math.abs(offsetY - this.#drag.y) > 16;
    const heights = tall ? between(offsetY, this.#drag.y, this.top, this.bottom) : [this.top, this.bottom];
    return [...between(offsetX, this.#drag.x, this.left, this.right), ...heights];
  }

  #press(event) {
    this.#dragged = false;
    if (event.button !== 0 || !this.contains(event.offsetX, event.offsetY)) return;
    this.#drag = { x: event.offsetX, y: event.offsetY, pans: event.shiftKey };
    this.canvas.setPointerCapture(event.pointerId);
  }

  #release(event) {
    if (this.#drag && this.#dragged && !this.#drag.pans) {
      const [left, right, top, bottom] = this.#dragBox(event);
      this.view.move(() => {
        if (right - left > 4) this.view.time.set(this.x.invert(left), this.x.invert(right));
        this.rows?.set(this.y.invert(bottom), this.y.invert(top));
      });
    }
    this.#endDrag();
  }

  #endDrag() {
    this.#drag = null;
    this.brush.hidden = true;
  }

  /** A plain wheel still scrolls the page. A pinch on a touchpad arrives with Ctrl. */
  #wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.view.move(() => this.view.time.zoom(2 ** (-clamp(event.deltaY, -50, 50) / 100), this.x.invert(event.offsetX)));
  }
}
