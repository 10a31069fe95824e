// Where the time goes: by layer, and by operator type. Each bar is split by cause.

const slowestOf = (layers) => layers.reduce((slowest, next) => (next.ms > slowest.ms ? next : slowest));

/** A column for each layer, in the order in which they start. */
class LayerChart extends Plot {
  constructor(parent, view, plan) {
    super(parent, view, plan, { label: "Time by layer", height: 236, margins: [20, 10, 38, 60] });
  }

  paint() {
    const { layers } = this.plan;
    const most = greatest(this.view.plans, (plan) => greatest(plan.layers, (layer) => layer.ms)) || 1;
    this.x = linearScale(0.5, layers.length + 0.5, this.left, this.right);
    this.y = linearScale(0, most, this.bottom, this.top);
    this.yAxis(this.y, roundTicks(0, most, 5), "ms");
    // Of the layers that share a pixel, the slowest is the one to see.
    this.columns = new Map();
    for (const layer of layers) {
      const x = Math.floor(this.x(layer.order + 0.5));
      if (!(this.columns.get(x)?.ms >= layer.ms)) this.columns.set(x, layer);
    }
    for (const layer of this.columns.values()) this.#column(layer);
    if (this.chosen) this.#mark(this.chosen);
    const whole = roundTicks(0, layers.length, (this.right - this.left) / 70).filter(([at]) => at > 0 && at % 1 === 0);
    this.xAxis(
      this.x,
      whole.map(([at]) => [at, formatCount(at)]),
      "layers, in the order in which they start",
    );
    const named = this.chosen ?? slowestOf(layers);
    this.nameLayer(named, this.x(named.order + 1), this.y(named.ms) - 10);
  }

  #span(layer) {
    const [from, to] = [0.5, 1.5].map((edge) => Math.floor(this.x(layer.order + edge)));
    const gap = to - from > 3 ? Math.max(1, Math.round((to - from) / 8)) : 0;
    return [from, Math.max(1, to - from - gap)];
  }

  #column(layer) {
    const [x, width] = this.#span(layer);
    let below = 0;
    for (const cause in CAUSES) {
      this.box(x, this.y(below + layer[cause]), width, this.y(0) - this.y(layer[cause]), COLOURS[cause]);
      below += layer[cause];
    }
  }

  #mark(layer) {
    const [x, width] = this.#span(layer);
    const top = Math.min(this.y(layer.ms), this.bottom - 3);
    this.box(x - 2, this.top, width + 4, this.bottom - this.top, COLOURS.chosenBand);
    this.box(x, top, Math.max(width, 2), this.bottom - top, COLOURS.chosen);
  }

  itemAt(x, y) {
    if (!this.contains(x, y)) return null;
    const layer = this.columns.get(Math.floor(x)) ?? this.plan.layers[Math.round(this.x.invert(x)) - 1];
    return layer && { layer, lines: describeLayer(this.plan, layer) };
  }
}

const MOST_TYPES = 9;
const TYPE_PITCH = 25;

/** Slowest first. The last may stand for all the rest. */
function operatorTypes(plan) {
  const groups = new Map();
  for (const layer of plan.layers) {
    if (!groups.has(layer.op)) groups.set(layer.op, []);
    groups.get(layer.op).push(layer);
  }
  const typeOf = (name, layers) => ({ name, layers, ms: sum(layers, (layer) => layer.ms) });
  const types = [...groups].map(([name, layers]) => typeOf(name, layers)).sort((a, b) => b.ms - a.ms);
  if (types.length <= MOST_TYPES) return types;
  const rest = types.splice(MOST_TYPES - 1);
  return [
    ...types,
    typeOf(
      `${rest.length} other types`,
      rest.flatMap((type) => type.layers),
    ),
  ];
}

class TypeChart extends Plot {
  constructor(parent, view, plan) {
    const all = view.plans.map(operatorTypes);
    const height = TYPE_PITCH * greatest(all, (types) => types.length) + 10;
    super(parent, view, plan, { label: "Time by operator type", height, margins: [8, 104, 2, 128] });
    this.types = all[view.plans.indexOf(plan)];
    this.most = greatest(all.flat(), (type) => type.ms) || 1;
  }

  paint() {
    const width = linearScale(0, this.most, 0, this.right - this.left);
    this.types.forEach((type, row) => {
      const y = this.top + row * TYPE_PITCH;
      const holdsChosen = type.layers.includes(this.chosen);
      let x = this.left;
      for (const cause in CAUSES) {
        const part = width(sum(type.layers, (layer) => layer[cause]));
        this.box(x, y + 3, part, 17, COLOURS[cause]);
        x += part;
      }
      if (holdsChosen) this.box(this.left, y + 3, Math.max(2, width(this.chosen.ms)), 17, COLOURS.chosen);
      const colour = holdsChosen ? COLOURS.chosen : COLOURS.ink;
      this.text(this.fitted(type.name, this.left - 10), this.left - 8, y + 12, { align: "right", colour });
      this.text(`${formatMs(type.ms)}, ${formatShare(type.ms, this.plan.duration)}`, x + 6, y + 12);
    });
  }

  itemAt(x, y) {
    const type = this.types[Math.floor((y - this.top) / TYPE_PITCH)];
    if (!type) return null;
    const layer = slowestOf(type.layers);
    const lines = [type.name, `${countOf(type.layers.length, "layer")}, ${formatMs(type.ms)}`];
    return { layer, lines: [...lines, `The slowest is ${layer.name}, ${formatMs(layer.ms)}`] };
  }
}
