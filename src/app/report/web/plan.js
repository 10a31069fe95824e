// Unpacks what page_data.cpp writes of a plan. Times are in milliseconds. What a plan has very many of stays in
// columns: `stays.address[i]` is the address of stay `i`.

// As Role in ir/graph.h, and TransferKind and BufferKind in plan/plan.h.
const ROLES = ["input", "weight", "result", "result"];
const TRANSFERS = ["load", "gather", "fill", "store", "spill", "move"];
const [LOAD, GATHER, FILL, STORE, SPILL, MOVE] = TRANSFERS.keys();
const BUFFERS = ["tile", "partial sums", "scratch space", "gathered rows"];
const TILE = 0;

/** The parts of a layer's time, as TimeShares in timing/estimate.h. */
const CAUSES = {
  matrix: "matrix unit",
  vector: "vector unit",
  ddr: "waiting for main memory",
  link: "traffic between cores",
  overhead: "overheads",
};

const DIGIT_VALUES = new Uint8Array(128);
[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"].forEach((digit, value) => {
  DIGIT_VALUES[digit.charCodeAt(0)] = value;
});

/** Undoes `PackedColumn`. It multiplies rather than shifts, since values pass 32 bits. */
function unpackColumn(text, unit = 1) {
  const values = new Float64Array(text.length);
  let count = 0;
  for (let at = 0, value = 0; at < text.length; ) {
    const first = DIGIT_VALUES[text.charCodeAt(at++)];
    let change = (first & 31) >> 1;
    for (let digit = first, weight = 16; digit >= 32; weight *= 32) {
      digit = DIGIT_VALUES[text.charCodeAt(at++)];
      change += (digit & 31) * weight;
    }
    value += first & 1 ? -change : change;
    values[count++] = value * unit;
  }
  return values.slice(0, count);
}

const TIME_COLUMNS = new Set(["times", "edge", ...Object.keys(CAUSES)]);

/** A column of text is a list already. Times come in nanoseconds. */
function unpackColumns(columns) {
  const unpacked = (name, column) =>
    Array.isArray(column) ? column : unpackColumn(column, TIME_COLUMNS.has(name) ? 1e-6 : 1);
  return Object.fromEntries(Object.entries(columns).map(([name, column]) => [name, unpacked(name, column)]));
}

/** How many of the rising `values` are at most `limit`. */
function countUpTo(values, limit) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

class Plan {
  /** The forecast multiplies its plan's spills and fills by `spillScale`, and so do the layers' bytes here. */
  constructor(packed, spillScale) {
    Object.assign(this, { vtcm: packed.vtcm, cores: packed.cores, roof: packed.roof });
    this.tensors = unpackColumns(packed.tensors);
    this.steps = unpackColumns(packed.steps);
    this.stays = unpackColumns(packed.stays);
    this.transfers = unpackColumns(packed.transfers);
    this.tracks = Object.fromEntries(Object.entries(packed.tracks).map(([name, one]) => [name, unpackColumns(one)]));
    this.duration = this.steps.edge.at(-1);
    const layers = unpackColumns(packed.layers);
    this.layers = layers.name.map((_, order) => this.#layerFrom(layers, order));
    this.layerNamed = new Map(this.layers.map((layer) => [layer.name, layer]));
    this.#placeSteps();
    this.#placeStays();
    this.#placeTransfers(spillScale);
    this.#timeActivities();
  }

  stepAt(ms) {
    return clamp(countUpTo(this.steps.edge, ms) - 1, 0, this.steps.kernel.length - 1);
  }

  /** The layer that activity `i` of a track works for; none for the call itself. */
  layerOf(track, i) {
    return this.layers[
      track.transfer[i] >= 0 ? this.transfers.layer[track.transfer[i]] : this.steps.layer[track.step[i]]
    ];
  }

  #layerFrom(columns, order) {
    const layer = { order, start: Infinity, end: 0, moved: 0, spilled: 0, computing: 0, ms: 0, cause: "overhead" };
    for (const name in columns) layer[name] = columns[name][order];
    for (const cause in CAUSES) {
      layer.ms += layer[cause];
      if (layer[cause] > layer[layer.cause]) layer.cause = cause;
    }
    layer.output = this.tensors.type[layer.result];
    return layer;
  }

  #placeSteps() {
    const { steps } = this;
    steps.layer = steps.kernel.map((kernel) => this.tensors.layer[kernel]);
    steps.layer.forEach((row, step) => {
      const layer = this.layers[row];
      layer.start = Math.min(layer.start, steps.edge[step]);
      layer.end = steps.edge[step + 1];
    });
  }

  /** A stay belongs to the layer that computes it or, for a weight or an input, to the last that reads it. */
  #placeStays() {
    const { stays, steps } = this;
    stays.start = stays.first.map((step) => steps.edge[step]);
    stays.end = stays.last.map((step) => steps.edge[step + 1]);
    stays.layer = stays.tensor.map((tensor, i) => {
      const layer = this.tensors.layer[tensor];
      return layer >= 0 ? layer : steps.layer[stays.last[i]];
    });
  }

  /** A write counts for the layer that made the data, and anything else for the layer that waits for it. */
  #placeTransfers(spillScale) {
    const { transfers, stays, steps } = this;
    transfers.layer = transfers.kind.map((kind, i) =>
      kind === STORE || kind === SPILL
        ? stays.layer[transfers.stay[i]]
        : steps.layer[Math.min(transfers.wait[i], steps.layer.length - 1)],
    );
    this.spilled = 0;
    transfers.kind.forEach((kind, i) => {
      const [layer, bytes] = [this.layers[transfers.layer[i]], transfers.bytes[i]];
      if (kind === SPILL || kind === FILL) {
        this.spilled += bytes;
        layer.spilled += bytes * spillScale;
        layer.moved += bytes * spillScale;
      } else if (kind !== MOVE) {
        layer.moved += bytes;
      }
    });
  }

  #timeActivities() {
    const { transfers } = this;
    transfers.start = new Float64Array(transfers.kind.length).fill(Infinity);
    transfers.end = new Float64Array(transfers.kind.length);
    for (const track of Object.values(this.tracks)) {
      track.busy = 0;
      track.transfer.forEach((transfer, i) => {
        const [start, end] = [track.times[2 * i], track.times[2 * i + 1]];
        track.busy += end - start;
        if (transfer >= 0) {
          transfers.start[transfer] = Math.min(transfers.start[transfer], start);
          transfers.end[transfer] = Math.max(transfers.end[transfer], end);
        } else if (track.step[i] >= 0) {
          this.layerOf(track, i).computing += end - start;
        }
      });
    }
  }
}

/** The lines of a tooltip. */
function describeLayer(plan, layer) {
  return [
    layer.name,
    `${layer.op}, giving ${layer.output}`,
    `${formatMs(layer.ms)}, ${formatShare(layer.ms, plan.duration)} of the run; mostly ${CAUSES[layer.cause]}`,
  ];
}

function describeStay(plan, stay) {
  const { stays, tensors } = plan;
  const tensor = stays.tensor[stay];
  const role = ROLES[tensors.role[tensor]];
  const owner = plan.layers[stays.layer[stay]].name;
  return [
    tensors.name[tensor],
    `${tensors.type[tensor]}, ${role} ${role === "result" ? "of" : "for"} ${owner}`,
    `${BUFFERS[stays.kind[stay]]}: ${formatBytes(stays.bytes[stay])} at address ${formatCount(stays.address[stay])}, ` +
      `for ${formatMs(stays.end[stay] - stays.start[stay])}`,
  ];
}

function describeTransfer(plan, transfer) {
  const { kind, stay, bytes, layer } = plan.transfers;
  const [name, ...rest] = describeStay(plan, stay[transfer]);
  const reader =
    layer[transfer] === plan.stays.layer[stay[transfer]] ? [] : [`for ${plan.layers[layer[transfer]].name}`];
  return [`${TRANSFERS[kind[transfer]]} of ${name}, ${formatBytes(bytes[transfer])}`, ...reader, ...rest];
}
