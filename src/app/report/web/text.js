// Figures as the terminal writes them, and elements whose strings are always text, never markup.

const KIB = 1024;
const MIB = 1024 * KIB;
const byId = (id) => document.getElementById(id);

/** As `printable` in base/text.h, for the strings of `plan --json`. */
function printable(text) {
  return text.replace(/[\x00-\x1f\x7f-\x9f]/g, (letter) => `\\x${letter.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

/** `properties` are the element's own, such as `className`; a child is an element or a string. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.map((child) => (typeof child === "string" ? printable(child) : child)));
  return made;
}

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const formatCount = (count) => GROUPED.format(count);
const countOf = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** "0.42", "1.5", "14", "1,230". */
function formatFigure(value) {
  if (value >= 9.95) return formatCount(value);
  return value < 1e-6 ? "0" : value.toPrecision(2);
}

const formatMs = (ms) => `${formatFigure(ms)}\u00a0ms`;

function formatShare(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  return `${percent.toFixed(percent < 9.95 ? 1 : 0)}%`;
}

function inUnits(value, base, units) {
  let unit = 0;
  for (; value >= base && unit < units.length - 1; ++unit) value /= base;
  return `${value >= 9.95 ? formatCount(value) : Number(value.toFixed(1))}${units[unit]}`;
}

const formatBytes = (bytes) => inUnits(bytes, KIB, [" B", " KiB", " MiB", " GiB", " TiB"]).replace(" ", "\u00a0");
const formatLarge = (count) => inUnits(count, 1000, ["", " k", " M", " G", " T", " P"]);

/** With enough decimals to tell apart values that are `step` apart. */
const formatTick = (value, step) => value.toFixed(Math.min(9, Math.max(0, Math.ceil(-Math.log10(step) - 1e-9))));

const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
const greatest = (items, valueOf) => items.reduce((most, item) => Math.max(most, valueOf(item)), 0);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
