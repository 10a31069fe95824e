// VTCM against time: where each buffer lies, and how much is needed at once.

/** Shades alternate between tensors, so that neighbours can be told apart. */
const STAY_SHADES = {
  result: ["#6f9be0", "#9bbaee", "#4f7fd0", "#84aae8", "#b3caf2"],
  weight: ["#8fcdb9", "#6dbca4", "#b0dccd"],
  input: ["#ab95dc", "#c3b3e8"],
  temporary: ["#b4bcc8", "#cbd1da"],
};
const MAP_LEGEND = [
  [STAY_SHADES.result[0], "results of layers"],
  [STAY_SHADES.weight[1], "weights"],
  [STAY_SHADES.input[0], "inputs and caches"],
  [STAY_SHADES.temporary[0], "partial sums and scratch space"],
  [COLOURS.spill, "spill"],
  [COLOURS.fill, "fill"],
];

const byteTicks = (from, to, most) => roundTicks(from, to, most, MIB);

const DETOURS = [SPILL, FILL];
const STRIP_PITCH = 22;

/** Above the map, a strip for spills and one for fills show when their bytes move. */
class MemoryMap extends TimePlot {
  constructor(parent, view, plan) {
    const above = view.plans.some((one) => one.spilled > 0) ? DETOURS.length * STRIP_PITCH + 6 : 0;
    const label = "Map of VTCM, address against time";
    super(parent, view, plan, { label, height: 320 + above, above, rows: view.addresses });
    this.hasStrips = above > 0;
    this.detours = [...plan.transfers.kind.keys()].filter((i) => DETOURS.includes(plan.transfers.kind[i]));
  }

  paintOverTime() {
    const { from, to } = this.rows;
    const { start, end } = this.plan.transfers;
    const detours = this.detours.filter((i) => end[i] >= this.view.time.from && start[i] <= this.view.time.to);
    this.y = linearScale(from, to, this.bottom, this.top);
    this.yAxis(this.y, byteTicks(from, to, 8), this.plan.cores > 1 ? "address on each core, MiB" : "address, MiB");
    this.shadeChosen();
    this.clipped(() => {
      this.#paintStays();
      this.#paintDetours(detours);
    });
    if (this.hasStrips) this.#paintStrips(detours);
  }

  #paintStrips(detours) {
    const { kind, bytes, start, end } = this.plan.transfers;
    DETOURS.forEach((detour, row) => {
      const [name, top] = [TRANSFERS[detour], 8 + row * STRIP_PITCH];
      const rates = new Float64Array(this.right - this.left);
      const ofKind = detours.filter((i) => kind[i] === detour);
      for (const i of ofKind) this.spread(rates, start[i], end[i], bytes[i] / Math.max(end[i] - start[i], 1e-6));
      this.text(`${name}s`, 0, top + 9, { colour: COLOURS.ink });
      this.text(formatBytes(sum(ofKind, (i) => bytes[i])), this.left - 7, top + 9, { align: "right" });
      this.box(this.left, top, rates.length, 18, COLOURS.strip);
      this.bars(rates, Math.max(...rates), top, 18, COLOURS[name]);
    });
  }

  /**
   * Paints a stay's addresses between two times. Edges are rounded to pixels, so most boxes of a large plan come to
   * nothing and cost nothing, and the rest are a fair sample. One that `mustShow` gets a pixel all the same.
   */
  #paintBox(stay, start, end, colour, mustShow) {
    const { address, bytes } = this.plan.stays;
    const left = Math.round(Math.max(this.x(start), this.left - 2));
    const width = Math.round(Math.min(this.x(end), this.right + 2)) - left;
    if (width < (mustShow ? 0 : 1)) return;
    const top = Math.round(Math.max(this.y(address[stay] + bytes[stay]), this.top - 2));
    const height = Math.round(Math.min(this.y(address[stay]), this.bottom + 2)) - top;
    if (height < (mustShow ? 0 : 1)) return;
    const gap = width > 4 && height > 4 ? 1 : 0;
    this.box(left, top, Math.max(1, width - gap), Math.max(1, height - gap), colour);
  }

  #paintStays() {
    const { stays, tensors } = this.plan;
    const chosen = [];
    const end = countUpTo(stays.start, this.view.time.to);
    for (let i = 0; i < end; ++i) {
      if (stays.layer[i] === this.chosen?.order) chosen.push(i);
      const shades = STAY_SHADES[stays.kind[i] === TILE ? ROLES[tensors.role[stays.tensor[i]]] : "temporary"];
      this.#paintBox(i, stays.start[i], stays.end[i], shades[stays.tensor[i] % shades.length], false);
    }
    for (const i of chosen) this.#paintBox(i, stays.start[i], stays.end[i], COLOURS.chosen, true);
  }

  /** Spills are brief, so each gets a pixel, unless they would then hide the map. */
  #paintDetours(detours) {
    const { kind, stay, start, end, bytes } = this.plan.transfers;
    const few = sum(detours, (i) => bytes[i]) < 0.15 * (this.right - this.left) * this.rows.limit;
    for (const i of detours) this.#paintBox(stay[i], start[i], end[i], COLOURS[TRANSFERS[kind[i]]], few);
  }

  itemAt(x, y) {
    if (!this.contains(x, this.hasStrips ? Math.max(y, this.top) : y)) return null;
    const { plan } = this;
    const { stays, transfers } = plan;
    const [low, high] = [this.y.invert(y + 0.5), this.y.invert(y - 0.5)];
    const [early, ms, late] = [x - 1, x, x + 1].map(this.x.invert);
    const level = (stay) => stays.address[stay] < high && low < stays.address[stay] + stays.bytes[stay];
    const strip = DETOURS[Math.floor((y - 8) / STRIP_PITCH)];
    const under = (i) => (y < this.top ? transfers.kind[i] === strip : level(transfers.stay[i]));
    const detour = this.detours.find((i) => transfers.start[i] <= late && early <= transfers.end[i] && under(i));
    if (detour !== undefined) {
      return { layer: plan.layers[transfers.layer[detour]], lines: describeTransfer(plan, detour) };
    }
    const stay = y < this.top ? -1 : stays.start.findIndex((start, i) => start <= ms && ms < stays.end[i] && level(i));
    return stay < 0 ? null : { layer: plan.layers[stays.layer[stay]], lines: describeStay(plan, stay) };
  }
}

const WORKING_COLOURS = { alive: "#4f7fd0", beyond: "#f0a08f", held: "#d5e1f6" };
const WORKING_LEGEND = [
  [WORKING_COLOURS.alive, "working set: all that is needed now or later, spilled or not"],
  [WORKING_COLOURS.beyond, "its part beyond capacity"],
  [WORKING_COLOURS.held, "also on chip: read ahead"],
];

class WorkingSet extends TimePlot {
  constructor(parent, view, plan) {
    super(parent, view, plan, { label: "Working set against capacity", height: 160 });
    const peak = (one) => greatest(one.steps.alive, (bytes) => bytes);
    this.most = greatest(view.plans, (one) => Math.max(1.3 * one.vtcm, 1.05 * peak(one)));
  }

  paintOverTime() {
    const { steps, vtcm } = this.plan;
    const y = linearScale(0, this.most, this.bottom, this.top);
    this.yAxis(y, byteTicks(0, this.most, 4), "MiB");
    for (let x = this.left; x < this.right; ++x) {
      const step = this.#tightestStep(x);
      if (step < 0) continue;
      const bar = (bytes, colour) => this.box(x, y(bytes), 1, this.bottom - y(bytes), colour);
      bar(steps.held[step], WORKING_COLOURS.held);
      if (steps.alive[step] > vtcm) bar(steps.alive[step], WORKING_COLOURS.beyond);
      bar(Math.min(steps.alive[step], vtcm), WORKING_COLOURS.alive);
    }
    this.shadeChosen();
    const level = Math.round(y(vtcm)) + 0.5;
    this.line(
      [
        [this.left, level],
        [this.right, level],
      ],
      COLOURS.ink,
      1,
      [5, 3],
    );
    const label = `capacity, ${formatBytes(vtcm)}`;
    const width = this.pen.measureText(label).width + 8;
    this.box(this.right - width, level - 22, width, 15, "#ffffffe0");
    this.text(label, this.right - 4, level - 14, { align: "right", colour: COLOURS.ink });
  }

  /** Of the steps in a pixel, so that no peak is lost; -1 if there are none. */
  #tightestStep(x) {
    const { plan } = this;
    const [from, to] = [this.x.invert(x), this.x.invert(x + 1)];
    if (from >= plan.duration || to <= plan.steps.edge[0]) return -1;
    let tightest = plan.stepAt(from);
    for (let step = tightest + 1, last = plan.stepAt(to); step <= last; ++step) {
      if (plan.steps.alive[step] > plan.steps.alive[tightest]) tightest = step;
    }
    return tightest;
  }

  itemAt(x, y) {
    const step = this.contains(x, y) ? this.#tightestStep(Math.floor(x)) : -1;
    if (step < 0) return null;
    const { layer: rows, alive, held } = this.plan.steps;
    const layer = this.plan.layers[rows[step]];
    return {
      layer,
      lines: [layer.name, `working set ${formatBytes(alive[step])}; on chip ${formatBytes(held[step])}`],
    };
  }
}
