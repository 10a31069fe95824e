// The top of the page: will it run, how fast, and does it fit. It reads `plan --json`, and speaks of what a device
// runs wherever there is a forecast.

const MOST_WARNINGS = 3;

const onDevice = (answer) => answer.forecast ?? answer;

function card(question, answer, detail, tone = "") {
  return element("div", { className: `card ${tone}` }, question, element("strong", {}, answer), detail);
}

function runCard({ answer, broken }) {
  const question = "Will it run?";
  const cpu = `Left to the CPU: ${Object.keys(answer.deployment.cpu_ops).join(", ")}.`;
  if (answer.deployable === "no") return card(question, "Not on the NPU", "The figures are as if it did.", "bad");
  if (broken) return card(question, "With wrong results", "Its scales show that quantising has broken it.", "bad");
  if (answer.deployable === "partly") return card(question, "Partly on the NPU", cpu, "poor");
  if (!answer.complete)
    return card(question, "Incomplete answer", "The figures leave out what is named below.", "poor");
  return card(question, "All on the NPU", "Expected, by the rules of ONNX Runtime's QNN provider.", "good");
}

function timeCard({ answer }) {
  const { low, expected, high } = onDevice(answer).latency_ms;
  const scope = answer.forecast && answer.deployable === "partly" ? "the NPU's parts only" : "NPU time only";
  const rate = answer.llm ? ` About ${formatFigure(answer.llm.tokens_per_s)} tokens/s.` : "";
  const detail = `${formatFigure(low)} to ${formatMs(high)}; ${scope}.${rate}`;
  return card(
    answer.forecast ? "How fast, on a device?" : "How fast is hexfit's own plan?",
    `About ${formatMs(expected)}`,
    detail,
  );
}

function fitCard({ answer }) {
  const { verdict, traffic, time, borderline } = onDevice(answer);
  const question = `Does it fit the ${formatBytes(answer.target.vtcm_bytes)} on chip?`;
  const doubt = borderline ? ", narrowly" : "";
  if (verdict === "fits") return card(question, `It fits${doubt}`, "Intermediate results stay on chip.", "good");
  const cost =
    `${formatBytes(traffic.spill)} go to main memory and ${formatBytes(traffic.fill)} come back, ` +
    `which costs about ${formatMs(time.spill_ms)}.`;
  return card(question, `It spills${doubt}`, cost, "poor");
}

function causeCard({ answer }) {
  const { time, latency_ms } = onDevice(answer);
  const cause = CAUSES[time.bound];
  const share = formatShare(time[`${time.bound}_ms`], latency_ms.expected);
  const [type] = time.operators;
  const slowest = type ? ` ${type.op} layers take ${formatShare(type.ms, latency_ms.expected)}.` : "";
  return card("Where does the time go?", cause[0].toUpperCase() + cause.slice(1), `${share} of the time.${slowest}`);
}

function folded(summary, paragraphs) {
  if (paragraphs.length === 0) return [];
  const details = element("details", {}, element("summary", {}, summary));
  for (const text of paragraphs) details.append(element("p", {}, text));
  return [details];
}

function settingAdvice({ forecast }) {
  const unset = forecast?.unconfigured;
  if (!unset || unset.latency_ms.expected < 1.02 * forecast.latency_ms.expected) return [];
  return [
    `Set the provider's option vtcm_mb to ${forecast.vtcm_bytes / MIB}: left unset, Qualcomm's compiler uses ` +
      `${formatBytes(unset.vtcm_bytes)} and the model takes about ${formatMs(unset.latency_ms.expected)}.`,
  ];
}

function showVerdict(parent, side) {
  const { answer } = side;
  const sized = answer.complete || answer.tasks > 0;
  const cards = (sized ? [runCard, timeCard, fitCard, causeCard] : [runCard]).map((make) => make(side));
  const warnings = answer.warnings.map(
    ({ node, message, fix }) => `Warning${node ? ` at ${node}` : ""}: ${message}.${fix ? ` Fix: ${fix}.` : ""}`,
  );
  const more = warnings.splice(MOST_WARNINGS);
  parent.append(
    element("div", { className: "cards" }, ...cards),
    ...[...warnings, ...settingAdvice(answer)].map((text) => element("p", { className: "remark" }, text)),
    ...folded(countOf(more.length, "more warning"), more),
    ...folded(`${countOf(answer.notes.length, "note")} on what was assumed`, answer.notes),
  );
}

function outcomeTitle(sides, rewrites) {
  const times = sides.map((side) => onDevice(side.answer).latency_ms.expected);
  const [before, after] = [times[0], times.at(-1)];
  // The original's time leaves out what the CPU does, so that of a repaired model is not set against it.
  if (rewrites.repaired) return ["Repaired: more of it runs on the NPU, so the two times cover different work"];
  if (sides.length === 1) return [`About ${formatMs(after)}; the original could not be planned`];
  if (Math.abs(after / before - 1) < 0.005) return [`About ${formatMs(after)}, as before`];
  const change =
    after < before
      ? `${(before / after).toFixed(before < 1.5 * after ? 2 : 1)} times as fast`
      : `${formatShare(after - before, before)} slower`;
  return [
    `From about ${formatMs(before)} to ${formatMs(after)}: `,
    element("span", { className: after < before ? "good" : "" }, change),
  ];
}

/** What `optimize` did. */
function showOutcome(parent, sides, rewrites) {
  const number = (text) => element("td", { className: "number" }, text);
  const saving = (ms) => (Math.abs(ms) < 1e-4 ? "" : `${ms > 0 ? "−" : "+"}${formatMs(Math.abs(ms))}`);
  const rows = rewrites.applied.map(({ name, summary, count, saved_ms }) =>
    element(
      "tr",
      {},
      number(`${formatCount(count)} ×`),
      element("td", {}, name),
      element("td", {}, summary),
      number(saving(saved_ms)),
    ),
  );
  const ports = rewrites.io_changes
    ? `Your program must change for ${rewrites.io_changes} of the inputs and outputs: see the text at the end.`
    : "Same inputs and outputs.";
  const hint = element("p", { className: "hint" }, rows.length > 0 ? ports : "No rewrite was applied.");
  parent.append(
    element("section", {}, element("h2", {}, ...outcomeTitle(sides, rewrites)), hint, element("table", {}, ...rows)),
  );
}
