// Each layer's speed against its operations for each byte of main memory, under the chip's limits. Both axes are
// logarithmic, and values here are their logarithms.

const OFF_SCALE = 96; // Pixels on the right, for layers that never touch main memory.

/** A layer's work and bytes may hide behind another's time. Its speed counts them all the same. */
function rooflineDots(plan) {
  return plan.layers.flatMap((layer) => {
    const operations = 2 * layer.macs || layer.elements;
    const ms = Math.max(layer.ms, layer.computing, layer.moved / plan.roof.bytes_per_ms);
    if (!(operations > 0 && ms > 0)) return [];
    return [{ layer, intensity: Math.log10(operations / layer.moved), speed: Math.log10((1000 * operations) / ms) }];
  });
}

function roofOf(plan) {
  const peak = ({ arithmetic, macs_per_ms }) => ({ arithmetic, speed: Math.log10(2000 * macs_per_ms) });
  const peaks = plan.roof.peaks.map(peak).filter(({ speed }) => Number.isFinite(speed));
  return { bandwidth: Math.log10(1000 * plan.roof.bytes_per_ms), peaks };
}

/** The whole decades around `values`, within the `most` highest. */
function decades(values, most) {
  const finite = values.filter(Number.isFinite);
  if (finite.length === 0) return [0, 1];
  const last = Math.ceil(finite.reduce((a, b) => Math.max(a, b)) + 0.3);
  return [Math.max(last - most, Math.floor(finite.reduce((a, b) => Math.min(a, b)) - 0.1)), last];
}

class Roofline extends Plot {
  constructor(parent, view, plan) {
    super(parent, view, plan, { label: "Roofline", height: 340, margins: [12, 24, 38, 128] });
    const [dots, roofs] = [view.plans.map(rooflineDots), view.plans.map(roofOf)];
    const [all, side] = [dots.flat(), view.plans.indexOf(plan)];
    const peaks = roofs.flatMap((roof) =>
      roof.peaks.map(({ speed }) => ({ speed, intensity: speed - roof.bandwidth })),
    );
    this.intensities = decades(
      [...all, ...peaks].map((one) => one.intensity),
      8,
    );
    this.speeds = decades(
      [...all, ...peaks].map((one) => one.speed),
      7,
    );
    this.slowest = greatest(all, (dot) => dot.layer.ms) || 1;
    this.dots = dots[side].sort((a, b) => b.layer.ms - a.layer.ms);
    this.roof = roofs[side];
  }

  paint() {
    const edge = this.right - OFF_SCALE;
    this.x = linearScale(...this.intensities, this.left, edge);
    this.y = linearScale(...this.speeds, this.bottom, this.top);
    const ticks = ([first, last]) =>
      Array.from({ length: last - first + 1 }, (_, i) => first + i).map((power) => [
        power,
        power < 0 ? formatTick(10 ** power, 10 ** power) : formatLarge(10 ** power),
      ]);
    const onChip = this.right - 32;
    this.box(onChip - 32, this.top, 64, this.bottom - this.top, COLOURS.strip);
    this.yAxis(this.y, ticks(this.speeds), "operations a second");
    this.xAxis(this.x, ticks(this.intensities), "operations for each byte to or from main memory");
    this.text("no bytes", onChip, this.bottom + 13, { align: "center" });
    this.clipped(() => this.#paintRoof());
    const painted = new Set(); // Repeated blocks put many layers on one spot.
    for (const dot of this.dots) {
      dot.x = Number.isFinite(dot.intensity) ? Math.max(this.x(dot.intensity), this.left) : onChip;
      dot.y = Math.min(this.y(dot.speed), this.bottom);
      dot.radius = 2.5 + 8 * Math.sqrt(dot.layer.ms / this.slowest);
      const spot = `${Math.round(dot.x)} ${Math.round(dot.y)} ${dot.layer.cause}`;
      if (!painted.has(spot)) this.#paintDot(dot, dot.radius, `${COLOURS[dot.layer.cause]}b8`);
      painted.add(spot);
    }
    const chosen = this.dots.find((dot) => dot.layer === this.chosen);
    if (chosen) this.#paintDot(chosen, Math.max(6, chosen.radius), COLOURS.chosen);
    const named = chosen ?? this.dots[0];
    if (named) this.nameLayer(named.layer, named.x, Math.min(named.y + named.radius + 12, this.bottom - 8));
  }

  #paintRoof() {
    const { bandwidth, peaks } = this.roof;
    const point = (intensity) => [this.x(intensity), this.y(intensity + bandwidth)];
    const [first, last] = this.intensities;
    const ridge = peaks.length > 0 ? greatest(peaks, (peak) => peak.speed) - bandwidth : last;
    this.line([point(first), point(ridge)], COLOURS.ink, 1.5);
    const style = { align: "right", colour: COLOURS.ink, halo: true };
    for (const { arithmetic, speed } of peaks) {
      this.line([point(speed - bandwidth), [this.right, this.y(speed)]], COLOURS.ink, 1.5);
      this.text(
        `matrix unit, ${arithmetic}: ${formatLarge(10 ** speed)} a second`,
        this.right - 2,
        this.y(speed) - 18,
        style,
      );
    }
    const [x, y] = point(0.3 * Math.max(first, this.speeds[0] - bandwidth) + 0.7 * ridge);
    this.text(`main memory: ${formatLarge(10 ** bandwidth)}B/s`, x - 14, y - 12, style);
  }

  #paintDot({ x, y }, radius, colour) {
    Object.assign(this.pen, { fillStyle: colour, strokeStyle: "#fff", lineWidth: 0.8 });
    this.pen.beginPath();
    this.pen.arc(x, y, radius, 0, 2 * Math.PI);
    this.pen.fill();
    this.pen.stroke();
  }

  itemAt(x, y) {
    const distance = (dot) => Math.hypot(dot.x - x, dot.y - y);
    const near = this.dots.filter((dot) => distance(dot) <= dot.radius + 3);
    if (near.length === 0) return null;
    const { layer, speed, intensity } = near.reduce((best, dot) => (distance(dot) < distance(best) ? dot : best));
    const bytes = layer.moved > 0 ? `${formatFigure(10 ** intensity)} for each byte` : "all on chip";
    return {
      layer,
      lines: [...describeLayer(this.plan, layer), `${formatLarge(10 ** speed)} operations a second, ${bytes}`],
    };
  }
}
