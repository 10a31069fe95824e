// Unpacks what page_data.cpp writes of a plan. Times are in milliseconds. What a plan has very many of stays in
// columns: `stays.address[i]` is the address of stay `i`.

// As TransferKind and BufferKind in plan/plan.h.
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

function unpackColumns(columns) {
  const unit = (name) => (name === "times" || name === "edge" ? 1e-6 : 1);
  return Object.fromEntries(Object.entries(columns).map(([name, text]) => [name, unpackColumn(text, unit(name))]));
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
    Object.assign(this, { vtcm: packed.vtcm, cores: packed.cores, roof: packed.roof, tensors: packed.tensors });
    this.steps = unpackColumns(packed.steps);
    this.stays = unpackColumns(packed.stays);
    this.transfers = unpackColumns(packed.transfers);
    this.tracks = Object.fromEntries(Object.entries(packed.tracks).map(([name, one]) => [name, unpackColumns(one)]));
    this.duration = this.steps.edge.at(-1);
    this.layers = packed.layers.map((layer, order) => this.#layerFrom(layer, order));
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
    return this.layers[track.transfer[i] >= 0 ? this.transfers.layer[track.transfer[i]] : this.steps.layer[track.step[i]]];
  }

  #layerFrom(record, order) {
    const causes = Object.keys(CAUSES);
    const cause = causes.reduce((most, next) => (record[next] > record[most] ? next : most));
    const { shape, dtype } = this.tensors[record.result];
    const totals = { start: Infinity, end: 0, moved: 0, spilled: 0, computing: 0 };
    // Times are differences of moments, so equal ones differ in their last bits, and would sort at random.
    const ms = Math.round(1e9 * sum(causes, (name) => record[name])) / 1e9;
    return { ...record, ...totals, order, cause, ms, output: `${shape} ${dtype}` };
  }

  #placeSteps() {
    const { steps } = this;
    steps.layer = steps.kernel.map((kernel) => this.tensors[kernel].layer);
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
      const { layer } = this.tensors[tensor];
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
  const { stays } = plan;
  const tensor = plan.tensors[stays.tensor[stay]];
  const owner = plan.layers[stays.layer[stay]].name;
  return [
    tensor.name,
    `${tensor.shape} ${tensor.dtype}, ${tensor.role === "result" ? "result of" : `${tensor.role} for`} ${owner}`,
    `${BUFFERS[stays.kind[stay]]}: ${formatBytes(stays.bytes[stay])} at address ${formatCount(stays.address[stay])}, ` +
      `for ${formatMs(stays.end[stay] - stays.start[stay])}`,
  ];
}

function describeTransfer(plan, transfer) {
  const { kind, stay, bytes, layer } = plan.transfers;
  const [name, ...rest] = describeStay(plan, stay[transfer]);
  const reader = layer[transfer] === plan.stays.layer[stay[transfer]] ? [] : [`for ${plan.layers[layer[transfer]].name}`];
  return [`${TRANSFERS[kind[transfer]]} of ${name}, ${formatBytes(bytes[transfer])}`, ...reader, ...rest];
}
