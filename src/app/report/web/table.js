// The table of layers, which sorts and filters.

const orDash = (value, format) => (value > 0 ? format(value) : "–");

/** A column with a `format` holds numbers, and sorts the greatest first unless it `rises`. */
const COLUMNS = [
  { title: "#", value: (layer) => layer.order + 1, format: formatCount, rises: true },
  { title: "Layer", value: (layer) => layer.name, rises: true },
  { title: "Type", value: (layer) => layer.op, rises: true },
  { title: "Time,\u00a0ms", value: (layer) => layer.ms, format: (ms) => ms.toFixed(ms < 0.01 ? 4 : 3) },
  { title: "Share", value: (layer) => layer.ms, format: (ms, plan) => formatShare(ms, plan.duration) },
  { title: "Mostly", value: (layer) => CAUSES[layer.cause], rises: true },
  { title: "Main memory", value: (layer) => layer.moved, format: (bytes) => orDash(bytes, formatBytes) },
  { title: "Spills and\u00a0fills", value: (layer) => layer.spilled, format: (bytes) => orDash(bytes, formatBytes) },
  { title: "Multiply-adds", value: (layer) => layer.macs, format: (macs) => orDash(macs, formatLarge) },
  { title: "Result", value: (layer) => layer.output, rises: true },
];
const ROWS_AT_ONCE = 200;
const NATURAL_ORDER = new Intl.Collator("en", { numeric: true });

class LayerTable {
  #column = COLUMNS.find((column) => column.title.startsWith("Time"));
  #rises = false;
  #limit = ROWS_AT_ONCE;
  #rows = new Map();

  constructor(parent, view, plan) {
    Object.assign(this, { view, plan });
    this.titles = COLUMNS.map((column) => {
      const button = element("button", { onclick: () => this.#sortBy(column) }, column.title);
      return element("th", { className: column.format ? "number" : "" }, button);
    });
    this.body = element("tbody");
    this.count = element("span");
    this.more = element("button", { onclick: () => this.#fill((this.#limit *= 4)) }, "Show more");
    const table = element("table", {}, element("thead", {}, element("tr", {}, ...this.titles)), this.body);
    this.scroller = element("div", { className: "scroller" }, table);
    parent.append(this.scroller, element("p", { className: "hint" }, this.count, " ", this.more));
    view.addEventListener("filter", () => this.#fill());
    view.addEventListener("choice", () => this.#showChoice());
    this.#fill();
  }

  #sortBy(column) {
    this.#rises = column === this.#column ? !this.#rises : Boolean(column.rises);
    this.#column = column;
    this.#fill();
    this.scroller.scrollTop = 0;
  }

  /** Those that hold every word of the filter, in order. */
  #matching() {
    const words = byId("filter").value.toLowerCase().split(/\s+/);
    const matches = (layer) => {
      const text = `${layer.name} ${layer.op} ${CAUSES[layer.cause]}`.toLowerCase();
      return words.every((word) => text.includes(word));
    };
    const { value, format } = this.#column;
    const compare = format ? (a, b) => a - b : NATURAL_ORDER.compare;
    return this.plan.layers.filter(matches).sort((a, b) => (this.#rises ? 1 : -1) * compare(value(a), value(b)));
  }

  #fill() {
    const layers = this.#matching();
    const shown = layers.slice(0, this.#limit);
    const chosen = this.view.chosenIn(this.plan);
    if (layers.includes(chosen, this.#limit)) shown.push(chosen);
    this.#rows = new Map(shown.map((layer) => [layer, this.#row(layer)]));
    this.body.replaceChildren();
    for (const row of this.#rows.values()) this.body.append(row);
    COLUMNS.forEach((column, i) => {
      this.titles[i].ariaSort = column !== this.#column ? null : this.#rises ? "ascending" : "descending";
    });
    const total = `${countOf(layers.length, "layer")}, ${formatMs(sum(layers, (layer) => layer.ms))} in all`;
    this.more.hidden = shown.length === layers.length;
    this.count.textContent = this.more.hidden ? `${total}.` : `${total}; ${formatCount(shown.length)} are shown.`;
  }

  #row(layer) {
    const cells = COLUMNS.map(({ value, format }) =>
      format
        ? element("td", { className: "number" }, format(value(layer), this.plan))
        : element("td", {}, element("bdi", {}, value(layer))),
    );
    const onclick = () => this.view.choose(layer.name);
    const onkeydown = (event) => void (event.key === "Enter" && onclick());
    const ariaSelected = layer.name === this.view.chosen;
    return element("tr", { title: layer.name, tabIndex: 0, ariaSelected, onclick, onkeydown }, ...cells);
  }

  /** Scrolls the table to the row, and leaves the page where it is. */
  #showChoice() {
    const chosen = this.view.chosenIn(this.plan);
    if (chosen && !this.#rows.has(chosen)) this.#fill();
    for (const [layer, row] of this.#rows) row.ariaSelected = layer === chosen;
    const { scroller } = this;
    const top = this.#rows.get(chosen)?.offsetTop;
    if (top < scroller.scrollTop || top > scroller.scrollTop + scroller.clientHeight - 10) {
      scroller.scrollTop = top - scroller.clientHeight / 2;
    }
  }
}
