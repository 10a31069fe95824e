// The layers and the chip's resources, a lane each, against time.

const LANES = {
  matrix: { label: "matrix unit", colour: COLOURS.matrix },
  vector: { label: "vector unit", colour: COLOURS.vector },
  control: { label: "control", colour: COLOURS.overhead },
  ddr: { label: "main memory", colour: COLOURS.ddr },
  dma: { label: "copy engine", colour: "#b9803a" },
  link: { label: "between cores", colour: COLOURS.link },
};
const LANE_PITCH = 26;
const LANE_HEIGHT = 21;

class Timeline extends TimePlot {
  constructor(parent, view, plan) {
    const lanes = Object.keys(LANES).filter((name) => name !== "link" || plan.cores > 1);
    super(parent, view, plan, {
      label: "Timeline of the chip's resources",
      height: LANE_PITCH * (lanes.length + 1) + 32,
    });
    this.lanes = lanes;
  }

  paintOverTime() {
    this.shadeChosen();
    this.text("layers", 0, this.top + LANE_HEIGHT / 2, { colour: COLOURS.ink });
    this.clipped(() => this.#paintLayers());
    this.lanes.forEach((name, i) => {
      const [track, y] = [this.plan.tracks[name], this.top + (i + 1) * LANE_PITCH];
      const share = `${Math.round((100 * track.busy) / this.plan.duration)}%`;
      this.text(LANES[name].label, 0, y + LANE_HEIGHT / 2, { colour: COLOURS.ink });
      this.text(share, this.left - 7, y + LANE_HEIGHT / 2, { align: "right" });
      this.box(this.left, y, this.right - this.left, LANE_HEIGHT, COLOURS.strip);
      this.#paintLane(track, y, LANES[name].colour);
    });
  }

  #paintLayers() {
    const { layer, edge } = this.plan.steps;
    const spans = new Map();
    this.eachRun((first, end) => {
      const [from, to] = [first, end].map((step) => clamp(Math.round(this.x(edge[step])), this.left, this.right));
      if (to === from) return;
      const order = layer[first];
      const colour = order === this.chosen?.order ? COLOURS.chosen : order % 2 ? "#dde3ec" : "#c3cddc";
      this.box(from, this.top, to - from, LANE_HEIGHT, colour);
      const span = spans.get(order) ?? { order, from, pixels: 0 };
      spans.set(order, { ...span, to, pixels: span.pixels + to - from });
    });
    this.#nameLayers([...spans.values()]);
  }

  /** Fused layers take turns, so a name goes over the stretch that its layer has most of. */
  #nameLayers(spans) {
    for (const { order, from, to, pixels } of spans) {
      if (pixels < 64 || 2 * pixels <= to - from) continue;
      const name = this.fitted(this.plan.layers[order].name, pixels - 10);
      const style = { align: "center", colour: COLOURS.ink, halo: order === this.chosen?.order };
      this.text(name, (from + to) / 2, this.top + LANE_HEIGHT / 2 + 1, style);
    }
  }

  /** Each pixel's bar shows the share of its time that is busy, so that many short activities do not look like one. */
  #paintLane(track, y, colour) {
    const width = this.right - this.left;
    const [all, chosen] = [new Float64Array(width), new Float64Array(width)];
    const end = Math.ceil(countUpTo(track.times, this.view.time.to) / 2);
    for (let i = countUpTo(track.times, this.view.time.from) >> 1; i < end; ++i) {
      this.spread(all, track.times[2 * i], track.times[2 * i + 1], 1);
      if (this.chosen && this.plan.layerOf(track, i) === this.chosen) {
        this.spread(chosen, track.times[2 * i], track.times[2 * i + 1], 1);
      }
    }
    this.bars(all, 1, y, LANE_HEIGHT, colour);
    this.bars(chosen, 1, y, LANE_HEIGHT, COLOURS.chosen);
  }

  /** The activity with most of the pixel, or else of those beside it; -1 if there is none. */
  #activityAt({ times }, x) {
    for (const reach of [0.5, 2.5]) {
      const [from, to] = [x - reach, x + reach].map(this.x.invert);
      let [found, most] = [-1, 0];
      for (let i = countUpTo(times, from) >> 1; times[2 * i] < to; ++i) {
        const overlap = Math.min(to, times[2 * i + 1]) - Math.max(from, times[2 * i]);
        if (overlap > most) [found, most] = [i, overlap];
      }
      if (found >= 0) return found;
    }
    return -1;
  }

  itemAt(x, y) {
    const { plan } = this;
    const ms = this.x.invert(x);
    if (!this.contains(x, y) || ms > plan.duration) return null;
    const name = this.lanes[Math.floor((y - this.top) / LANE_PITCH) - 1];
    if (!name) {
      const layer = plan.layers[plan.steps.layer[plan.stepAt(ms)]];
      return { layer, lines: describeLayer(plan, layer) };
    }
    const track = plan.tracks[name];
    const i = this.#activityAt(track, x);
    if (i < 0) return null;
    const layer = plan.layerOf(track, i);
    const held = `${LANES[name].label} for ${formatMs(track.times[2 * i + 1] - track.times[2 * i])}`;
    if (track.transfer[i] >= 0) return { layer, lines: [...describeTransfer(plan, track.transfer[i]), held] };
    return { layer, lines: layer ? [layer.name, `One task of this ${layer.op}`, held] : ["Starting the call", held] };
  }
}
