// What all the pictures share: the plans shown, the chosen layer, and the window of time and addresses.

/** A part of the range from 0 to `limit`, no shorter than `least`. */
class Interval {
  constructor(limit, least) {
    Object.assign(this, { limit, least, from: 0, to: limit });
  }

  get length() {
    return this.to - this.from;
  }

  set(from, to) {
    const length = Math.min(Math.max(to - from, this.least), this.limit);
    this.from = clamp((from + to - length) / 2, 0, this.limit - length);
    this.to = this.from + length;
  }

  reset() {
    this.set(0, this.limit);
  }

  pan(change) {
    this.set(this.from + change, this.to + change);
  }

  /** `pivot` stays where it is. */
  zoom(factor, pivot = (this.from + this.to) / 2) {
    this.set(pivot - (pivot - this.from) / factor, pivot + (this.to - pivot) / factor);
  }
}

class View extends EventTarget {
  /** A layer's name, so that it is the same layer in every plan; or null. */
  chosen = null;
  #pending = false;

  /** The plans share their scales, so that they can be compared by eye. */
  constructor(plans) {
    super();
    this.plans = plans;
    this.time = new Interval(
      Math.max(
        greatest(plans, (plan) => plan.duration),
        1e-4,
      ),
      1e-4,
    );
    // A small model would be a line at the foot of a map of all VTCM.
    const top = ({ stays }) => stays.address.reduce((most, at, i) => Math.max(most, at + stays.bytes[i]), 16 * KIB);
    const shown = greatest(plans, (plan) => Math.min(plan.vtcm, 1.25 * top(plan)));
    this.addresses = new Interval(shown, 16 * KIB);
  }

  chosenIn(plan) {
    return plan.layerNamed.get(this.chosen);
  }

  /** Choosing the chosen layer again clears it. */
  choose(name) {
    this.chosen = name === this.chosen ? null : name;
    this.dispatchEvent(new Event("choice"));
  }

  /** Calls `change`, and has the pictures of time drawn again, once a frame at most. */
  move(change) {
    change();
    if (this.#pending) return;
    this.#pending = true;
    requestAnimationFrame(() => {
      this.#pending = false;
      this.dispatchEvent(new Event("window"));
    });
  }

  showAll() {
    this.move(() => [this.time, this.addresses].forEach((interval) => interval.reset()));
  }

  showChosen() {
    const layers = this.plans.map((plan) => this.chosenIn(plan)).filter(Boolean);
    if (layers.length === 0) return;
    const [start, end] = [Math.min(...layers.map((one) => one.start)), greatest(layers, (one) => one.end)];
    this.move(() => {
      this.time.set(start - (end - start) / 4, end + (end - start) / 4);
      this.addresses.reset();
    });
  }
}
