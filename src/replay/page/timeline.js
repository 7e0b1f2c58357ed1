// The timeline: a row for each rank, calls as bars, messages as arrows, and the steps on top.

import { duration, timestamp } from "./clock.js";
import { CONDITION_ORDER, CONDITIONS, sign } from "./conditions.js";
import { fates } from "./data.js";
import { byId, setAttributes, svg } from "./dom.js";
import { drawSteps, rowOf } from "./thread.js";

/** @import { Axis } from "./clock.js" */
/** @import { Damage, Folded, Panel, Rank, Replay, Subject, View } from "./data.js" */

/**
 * @typedef {object} Sheet
 * @property {(time: number) => number} x
 * @property {(row: number | "cluster" | "launcher") => number} y The middle of a row; a number is a rank.
 * @property {number} bar How tall a row's bars are.
 * @property {number} right
 * @property {number} height
 *
 * @typedef {object} Hands What a reader can do here.
 * @property {(time: number) => void} seek
 * @property {(place: number) => void} step
 * @property {(subject: Subject) => void} pick
 */

const RULER = 26;
const MARGIN = { left: 12, right: 30 };
const NARROWEST = 620;

/**
 * @param {Replay} run
 * @param {Axis} axis
 * @param {number} zoom
 * @param {Hands} hands
 * @returns {Panel}
 */
export function drawTimeline(run, axis, zoom, hands) {
  const faults = allDamage(run);
  const hasCluster =
    faults.length > 0 || run.steps.some((step) => step.kind === "link" && rowOf(step) === "cluster");
  const rows = [...(hasCluster ? ["cluster"] : []), "launcher", ...run.ranks.map(({ rank }) => rank)];
  const names = rows.map((row) => (typeof row === "number" ? `rank ${row}` : row));
  if (run.folded) names.push(`${run.folded.count.toLocaleString("en")} more`);
  const pitch = Math.round(Math.min(Math.max(320 / names.length, 24), 46));
  const height = RULER + names.length * pitch + 4;
  const middle = (/** @type {number} */ row) => RULER + (row + 0.5) * pitch;
  const labelWidth = Math.max(...names.map((name) => name.length)) * 7 + 8;
  const labels = names.map((name, row) => svg("text", { x: labelWidth - 4, y: middle(row) + 4 }, name));
  byId("rows").replaceChildren(svg("svg", { width: labelWidth, height }, ...labels));

  const scroller = byId("timeline");
  const width = Math.floor(Math.max(scroller.clientWidth, NARROWEST) * zoom);
  const span = width - MARGIN.left - MARGIN.right;
  /** @type {Sheet} */
  const sheet = {
    x: (time) => Math.round(10 * (MARGIN.left + axis.position(time) * span)) / 10,
    y: (row) => middle(rows.includes(row) ? rows.indexOf(row) : rows.length),
    bar: Math.min(pitch - 6, 20),
    right: width - 4,
    height,
  };

  const veil = svg("rect", { class: "veil", y: RULER, width, height });
  const cursor = svg("path", { class: "cursor", d: `M0 ${RULER - 4}V${height}` });
  const markers = svg("g");
  const bars = [
    drawFaults(faults, sheet),
    drawLauncher(run, sheet),
    ...run.ranks.map((rank) => drawRow(rank, sheet)),
    ...(run.folded ? [drawCensus(run.folded, sheet, middle(names.length - 1))] : []),
  ];
  const words = svg("g");
  for (const bar of bars) words.append(...bar.querySelectorAll(".words"));
  const layers = [
    drawRuler(run, axis, sheet),
    ...bars,
    drawMessages(run, sheet, hands),
    words,
    veil,
    cursor,
    markers,
  ];
  const drawing = svg(
    "svg",
    { width, height, role: "img", "aria-label": "Calls and messages by rank" },
    ...layers,
  );
  /** @param {MouseEvent} event */
  const seek = ({ clientX }) =>
    hands.seek(axis.time((clientX - drawing.getBoundingClientRect().left - MARGIN.left) / span));
  drawing.onclick = seek;
  drawing.onmousemove = (event) => event.buttons === 1 && seek(event);
  scroller.replaceChildren(drawing);

  /** @type {View | undefined} */
  let last;
  return (view) => {
    const x = sheet.x(view.time);
    setAttributes(veil, { x: view.time >= run.end ? width : x });
    setAttributes(cursor, { transform: `translate(${x})` });
    if (view.path !== last?.path || view.place !== last.place)
      markers.replaceChildren(...drawSteps(run, view, sheet, hands));
    const isHidden = x < scroller.scrollLeft + 8 || x > scroller.scrollLeft + scroller.clientWidth - 24;
    if (isHidden && view.time !== last?.time) scroller.scrollLeft = x - scroller.clientWidth / 2;
    last = view;
  };
}

/**
 * The axis is not even, so the ruler says how long each stretch between two steps is.
 * @param {Replay} run
 * @param {Axis} axis
 * @param {Sheet} sheet
 */
function drawRuler(run, { moments }, { x, height }) {
  const ruler = svg("g", { class: "ruler" });
  moments.forEach((moment, place) => {
    const right = x(moment);
    ruler.append(svg("path", { class: "moment", d: `M${right} 12V${height}` }));
    if (place === 0) return;
    const before = moments[place - 1];
    const [left, length] = [x(before), duration(moment - before)];
    const isInside = (/** @type {number | null} */ time) => time !== null && before < time && time < moment;
    const isHeard =
      run.log.some(({ time }) => isInside(time)) || run.messages.some(({ received }) => isInside(received));
    const isSilent = moment - before >= 1e9 && !isHeard && !run.folded;
    const choices = [isSilent ? `${length} of silence` : length, length, ""];
    const words = choices.find((words) => words.length * 5.8 <= right - left) ?? "";
    const label = svg("text", { x: (left + right) / 2, y: 12 }, words);
    ruler.append(svg("g", {}, svg("title", {}, length), svg("path", { d: `M${left} 18H${right}` }), label));
  });
  return ruler;
}

/**
 * A bar with the longest of its names that fits.
 * @param {[number, number]} ends
 * @param {number} y
 * @param {number} height
 * @param {string} kind
 * @param {string[]} names Longest first.
 */
function drawBar([left, right], y, height, kind, names) {
  const box = svg("rect", { x: left, y: y - height / 2, width: right - left, height, rx: 2 });
  const bar = svg("g", { class: kind }, svg("title", {}, names[0]), box);
  const name = names.find((name) => name.length * 6 + 30 < right - left && height >= 10);
  if (name) bar.append(svg("text", { class: "words", x: (left + right) / 2, y: y + 3.5 }, name));
  return bar;
}

/**
 * Each fault on the map, once.
 * @param {Replay} run
 */
function allDamage({ cluster }) {
  const parts = cluster.networks.flatMap(({ switches, cables, trunks }) => [
    ...switches,
    ...cables,
    ...trunks,
  ]);
  const all = [...cluster.hosts, ...parts].flatMap(({ damage }) => damage);
  return [...new Map(all.map((damage) => [JSON.stringify(damage), damage])).values()];
}

/**
 * Faults share the height of their row.
 * @param {Damage[]} faults
 * @param {Sheet} sheet
 */
function drawFaults(faults, { x, y, bar, right }) {
  const height = bar / faults.length;
  const bars = faults.map(({ from, to, label }, place) => {
    const middle = y("cluster") - bar / 2 + (place + 0.5) * height;
    return drawBar([x(from), Math.min(x(to), right)], middle, height, "fault", [label]);
  });
  return svg("g", {}, ...bars);
}

/**
 * @param {Replay} run
 * @param {Sheet} sheet
 */
function drawLauncher(run, { x, y, bar }) {
  const stays = run.tracks.find(({ machine }) => machine === "launcher")?.stays ?? [];
  const bars = stays.filter(({ from, to }) => from < to);
  return svg(
    "g",
    {},
    ...bars.map(({ from, to, state }) =>
      drawBar([x(from), x(to)], y("launcher"), bar, "phase", [
        run.phases[state].replace(/\B[A-Z]/g, " $&").toLowerCase(),
      ]),
    ),
  );
}

/**
 * @param {Rank} rank
 * @param {Sheet} sheet
 */
function drawRow({ rank, conditions, calls, end }, { x, y, bar, right }) {
  const [row, signs, middle] = [svg("g"), svg("g", { class: "words" }), y(rank)];
  conditions.forEach(({ from, condition }, place) => {
    const next = conditions[place + 1];
    const [left, until] = [x(from), next ? x(next.from) : right];
    const isOver = condition === "dead" || condition === "finished";
    const height = isOver || condition === "unstarted" ? 1 : bar;
    const box = svg("rect", { x: left, y: middle - height / 2, width: until - left, height });
    const words = isOver ? end : CONDITIONS[condition].word;
    row.append(svg("g", { class: "band", "data-condition": condition }, svg("title", {}, words), box));
    if (until - left < 16 || condition === "healthy" || condition === "unstarted") return;
    const mark = svg(
      "g",
      { class: "band-sign", "data-condition": condition },
      sign(condition, until - 9, middle),
    );
    if (isOver && until - left > end.length * 6 + 28)
      mark.append(svg("text", { x: until - 20, y: middle - 3 }, end));
    signs.append(mark);
  });
  // Calls too short to see share one shape.
  const slivers = new Set();
  for (const { from, to, name, detail, isFolded } of calls) {
    const [left, until] = [x(from), x(to)];
    const names = [`${name} ${detail}`.trim(), name, name.replace("MPI_", "")];
    if (until - left < 3) slivers.add(`M${Math.round(left)} ${middle - bar / 2}v${bar}`);
    else row.append(drawBar([left, until], middle, bar, isFolded ? "call folded" : "call", names));
  }
  row.append(svg("path", { class: "slivers", d: [...slivers].join("") }), signs);
  return row;
}

/**
 * The folded ranks share a row, split by how many are in each condition.
 * @param {Folded} folded
 * @param {Sheet} sheet
 * @param {number} middle
 */
function drawCensus({ count, census }, { x, bar, right }, middle) {
  const row = svg("g");
  census.forEach(({ from, counts }, place) => {
    const [left, until] = [x(from), census[place + 1] ? x(census[place + 1].from) : right];
    const present = CONDITION_ORDER.filter((condition) => counts[condition]);
    const words = present
      .map((it) => `${counts[it]?.toLocaleString("en")} ${CONDITIONS[it].word}`)
      .join(", ");
    let y = middle - bar / 2;
    for (const condition of present) {
      const height = (bar * (counts[condition] ?? 0)) / count;
      const box = svg("rect", { x: left, y, width: until - left, height });
      row.append(
        svg("g", { class: "band census", "data-condition": condition }, svg("title", {}, words), box),
      );
      y += height;
    }
    if (words.length * 6 + 8 < until - left) {
      row.append(svg("text", { class: "words", x: (left + until) / 2, y: middle + 3.5 }, words));
    }
  });
  return row;
}

/**
 * A message that never arrives stops short of its receiver, in a cross. If a step tells of that, the cross is
 * beside it.
 * @param {Replay} run
 * @param {Sheet} sheet
 * @param {Hands} hands
 */
function drawMessages(run, { x, y, bar }, hands) {
  const [layer, fate] = [svg("g"), fates(run)];
  const steps = run.chain.map((place) => run.steps[place]);
  /** @type {Map<string, number>} */
  const lastDrawn = new Map();
  for (const message of run.messages) {
    const { sender, receiver, sent, received, size } = message;
    const [left, route] = [x(sent), `${sender} ${receiver} ${received === null}`];
    const gap = Math.abs(left - (lastDrawn.get(route) ?? -Infinity));
    if (gap < 3) continue;
    lastDrawn.set(route, left);
    const way = (Math.sign(y(receiver) - y(sender)) * bar) / 2;
    const [top, bottom] = [y(sender) + way / 2, y(receiver) - way / 2];
    const told = steps.find(({ rank, peer, time }) => rank === receiver && peer === sender && time >= sent);
    let tip = told ? `${x(told.time) - 12} ${bottom - way}` : `${left + 22} ${top + (bottom - top) * 0.75}`;
    if (received !== null) tip = `${x(received)} ${bottom}`;
    const end = received === null ? "never received" : `received ${duration(received - sent)} later`;
    const title = svg(
      "title",
      {},
      `${size} from rank ${sender} to rank ${receiver} at ${timestamp(sent)}, ${end}`,
    );
    const kind = fate(message) || (gap < 10 ? "crowded" : "");
    const arrow = svg("path", { class: `message ${kind}`, d: `M${left} ${top}L${tip}` }, title);
    arrow.onclick = () => hands.pick({ ranks: [sender, receiver], host: null });
    layer.append(arrow);
  }
  return layer;
}
