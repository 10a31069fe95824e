// Builds the page from its data. A side is one model: `plan` has one, and `optimize` has two, before and after.

const PICTURES = {
  "by-layer": LayerChart,
  "by-type": TypeChart,
  map: MemoryMap,
  "working-set": WorkingSet,
  timeline: Timeline,
  roofline: Roofline,
  layers: LayerTable,
};

const report = JSON.parse(byId("data").textContent);
const drawnSides = report.sides.filter((side) => side.own.layers.name.length > 0);
const hasForecast = drawnSides.every((side) => side.forecast?.layers.name.length > 0);
let view = null;

function addCell(id, side) {
  return byId(id).appendChild(element("div", {}, ...(side.label ? [element("h3", {}, side.label)] : [])));
}

/** `whose` is "forecast" or "own". Each is unpacked when it is first shown. */
function planOf(side, whose) {
  side.plans ??= {};
  return (side.plans[whose] ??= new Plan(side[whose], whose === "forecast" ? side.answer.forecast.spill_scale : 1));
}

function whoseSentence(whose, plans) {
  const each = (text) =>
    drawnSides.map((side, i) => `${text(side, plans[i])} ${side.label.toLowerCase()}`.trim()).join(" and ");
  if (whose === "own") {
    return (
      `The pictures and the table show the best plan that hexfit found, which takes about ` +
      `${each((side, plan) => formatMs(plan.duration))}. No device runs it: it shows what the chip could do.`
    );
  }
  const forecastSpill = ({ answer: { forecast } }) => forecast.traffic.spill + forecast.traffic.fill;
  const base =
    "The pictures and the table show hexfit's imitation of the plan that Qualcomm's compiler will make. " +
    "The compiler's real addresses and order will differ.";
  if (!drawnSides.some((side, i) => forecastSpill(side) !== plans[i].spilled)) return base;
  return (
    `${base} Spills and fills on the map come to ${each((side, plan) => formatBytes(plan.spilled))}; the forecast, ` +
    `fitted to the compiler's totals, expects ${each((side) => formatBytes(forecastSpill(side)))}.`
  );
}

function showLegends(plans) {
  const causes = Object.keys(CAUSES).filter((cause) => cause !== "link" || plans[0].cores > 1);
  showLegend(
    "layer-legend",
    causes.map((cause) => [COLOURS[cause], CAUSES[cause]]),
  );
  showLegend(
    "roofline-legend",
    causes.map((cause) => [COLOURS[cause], `mostly ${CAUSES[cause]}`]),
  );
  showLegend("map-legend", MAP_LEGEND);
  showLegend("working-legend", WORKING_LEGEND);
}

function showControls() {
  const { from, to, length } = view.time;
  byId("window").textContent = `${formatTick(from, length / 100)} to ${formatTick(to, length / 100)} ms`;
  byId("choice").hidden = view.chosen === null;
  byId("chosen").textContent = byId("chosen").title = view.chosen ?? "";
}

function showPlans(whose) {
  const plans = drawnSides.map((side) => planOf(side, whose));
  view = Object.assign(new View(plans), { chosen: view?.chosen ?? null });
  for (const name of ["forecast", "own"]) byId(`show-${name}`).ariaPressed = name === whose;
  byId("whose").textContent = whoseSentence(whose, plans);
  showLegends(plans);
  for (const [id, Picture] of Object.entries(PICTURES)) {
    byId(id).replaceChildren();
    drawnSides.forEach((side, i) => new Picture(addCell(id, side), view, plans[i]));
  }
  for (const change of ["layout", "choice", "window"]) view.addEventListener(change, showControls);
  view.dispatchEvent(new Event("layout"));
}

function connectControls() {
  const actions = {
    "show-forecast": () => showPlans("forecast"),
    "show-own": () => showPlans("own"),
    "zoom-to-chosen": () => view.showChosen(),
    "clear-chosen": () => view.choose(null),
    earlier: () => view.move(() => view.time.pan(-view.time.length / 2)),
    later: () => view.move(() => view.time.pan(view.time.length / 2)),
    "zoom-in": () => view.move(() => view.time.zoom(2)),
    "zoom-out": () => view.move(() => view.time.zoom(1 / 2)),
    "zoom-reset": () => view.showAll(),
  };
  for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
  byId("show-forecast").hidden = !hasForecast;
  byId("filter").oninput = () => view.dispatchEvent(new Event("filter"));
  const main = document.querySelector("main");
  let width = main.clientWidth;
  new ResizeObserver(() => {
    if (main.clientWidth !== width) view.dispatchEvent(new Event("layout"));
    width = main.clientWidth;
  }).observe(main);
}

function showReport() {
  const { headline, answer } = report.sides[0];
  const unwrapped = headline.replace(/\s+/g, " ").trim();
  const name = `${answer.model}, `;
  byId("subtitle").textContent = unwrapped.startsWith(name) ? unwrapped.slice(name.length) : unwrapped;
  document.body.classList.toggle("compares", report.sides.length > 1);
  if (report.rewrites) showOutcome(byId("outcome"), report.sides, report.rewrites);
  for (const side of report.sides) showVerdict(addCell("verdict", side), side);
  if (drawnSides.length === 0) return;
  document.querySelector("main").hidden = false;
  showPlans(hasForecast ? report.opens_on : "own");
  connectControls();
}

showReport();
