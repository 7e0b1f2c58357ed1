// The timeline: a row for each rank, calls as bars, messages as arrows, and the steps on top.

import { duration, timestamp } from "./clock.js";
import { CONDITION_ORDER, CONDITIONS, sign } from "./conditions.js";
import { stepNumber } from "./data.js";
import { byId, clip, setAttributes, svg } from "./dom.js";

/** @import { Axis } from "./clock.js" */
/** @import { Folded, Panel, Rank, Replay, Step, Subject, View } from "./data.js" */

/**
 * @typedef {object} Sheet
 * @property {(time: number) => number} x
 * @property {(rank: number | null) => number} y The middle of its row; the launcher's for `null`.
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
const MARKER = 9;

/**
 * @param {Replay} run
 * @param {Axis} axis
 * @param {number} zoom
 * @param {Hands} hands
 * @returns {Panel}
 */
export function drawTimeline(run, axis, zoom, hands) {
  const names = ["launcher", ...run.ranks.map(({ rank }) => `rank ${rank}`)];
  if (run.folded) names.push(`${run.folded.count.toLocaleString("en")} more`);
  const pitch = Math.round(Math.min(Math.max(300 / names.length, 22), 48));
  const height = RULER + names.length * pitch + 4;
  const middle = (/** @type {number} */ row) => RULER + (row + 0.5) * pitch;
  const labelWidth = Math.max(...names.map((name) => name.length)) * 7 + 8;
  const labels = names.map((name, row) => svg("text", { x: labelWidth - 4, y: middle(row) + 4 }, name));
  byId("rows").replaceChildren(svg("svg", { width: labelWidth, height }, ...labels));

  const scroller = byId("timeline");
  const width = Math.floor(Math.max(scroller.clientWidth, NARROWEST) * zoom);
  const span = width - MARGIN.left - MARGIN.right;
  const rows = new Map(run.ranks.map(({ rank }, place) => [rank, place + 1]));
  /** @type {Sheet} */
  const sheet = {
    x: (time) => Math.round(10 * (MARGIN.left + axis.position(time) * span)) / 10,
    y: (rank) => middle(rank === null ? 0 : (rows.get(rank) ?? names.length - 1)),
    bar: Math.min(pitch - 6, 20),
    right: width - 4,
    height,
  };

  const veil = svg("rect", { class: "veil", y: RULER, width, height });
  const cursor = svg("path", { class: "cursor", d: `M0 ${RULER - 4}V${height}` });
  const markers = svg("g");
  const bars = [
    drawLauncher(run, sheet),
    ...run.ranks.map((rank) => drawRow(rank, sheet)),
    ...(run.folded ? [drawCensus(run.folded, sheet, middle(names.length - 1))] : []),
  ];
  const words = svg("g");
  for (const bar of bars) words.append(...bar.querySelectorAll(".words"));
  const layers = [
    drawRuler(axis, sheet),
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
      markers.replaceChildren(...drawSteps(view, sheet, hands));
    const isHidden = x < scroller.scrollLeft + 8 || x > scroller.scrollLeft + scroller.clientWidth - 24;
    if (isHidden && view.time !== last?.time) scroller.scrollLeft = x - scroller.clientWidth / 2;
    last = view;
  };
}

/**
 * The axis is not even, so the ruler says how long each stretch between two steps is.
 * @param {Axis} axis
 * @param {Sheet} sheet
 */
function drawRuler({ moments }, { x, height }) {
  const ruler = svg("g", { class: "ruler" });
  moments.forEach((moment, place) => {
    const right = x(moment);
    ruler.append(svg("path", { class: "moment", d: `M${right} 12V${height}` }));
    if (place === 0) return;
    const [left, length] = [x(moments[place - 1]), duration(moment - moments[place - 1])];
    const words = right - left > length.length * 5.6 ? length : "";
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
  const name = names.find((name) => name.length * 6 + 22 < right - left);
  if (name) bar.append(svg("text", { class: "words", x: (left + right) / 2 + 6, y: y + 3.5 }, name));
  return bar;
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
      drawBar([x(from), x(to)], y(null), bar, "phase", [run.phases[state]]),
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
    if (isOver && until - left > 90) mark.append(svg("text", { x: until - 20, y: middle - 3 }, end));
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
 * A message that never arrives stops short of its receiver, in a cross.
 * @param {Replay} run
 * @param {Sheet} sheet
 * @param {Hands} hands
 */
function drawMessages(run, { x, y, bar }, hands) {
  const layer = svg("g");
  /** @type {Map<string, number>} */
  const lastDrawn = new Map();
  for (const { sender, receiver, sent, received, size } of run.messages) {
    const [left, route] = [x(sent), `${y(sender)} ${y(receiver)} ${received === null}`];
    const gap = Math.abs(left - (lastDrawn.get(route) ?? -Infinity));
    if (gap < 3) continue;
    lastDrawn.set(route, left);
    const way = (Math.sign(y(receiver) - y(sender)) * bar) / 2;
    const [top, bottom] = [y(sender) + way / 2, y(receiver) - way / 2];
    const tip =
      received === null ? `${left + 22} ${top + (bottom - top) * 0.75}` : `${x(received)} ${bottom}`;
    const fate = received === null ? "never received" : `received ${duration(received - sent)} later`;
    const title = svg(
      "title",
      {},
      `${size} from rank ${sender} to rank ${receiver} at ${timestamp(sent)}, ${fate}`,
    );
    const kind = received === null ? "lost" : gap < 10 ? "crowded" : "";
    const arrow = svg("path", { class: `message ${kind}`, d: `M${left} ${top}L${tip}` }, title);
    arrow.onclick = () => hands.pick({ ranks: [sender, receiver], host: null });
    layer.append(arrow);
  }
  return layer;
}

/**
 * @param {View} view
 * @param {Sheet} sheet
 * @param {Hands} hands
 */
function drawSteps({ path, place: current }, { x, y }, hands) {
  /** @type {{ x: number, y: number, step: Step, place: number }[]} */
  const spots = [];
  path.forEach((step, place) => {
    if (step.kind !== "link") return;
    // Steps of one moment stand side by side.
    const taken = spots.filter((spot) => spot.y === y(step.rank)).map((spot) => spot.x + 2 * MARKER + 1);
    spots.push({ x: Math.max(x(step.time), ...taken), y: y(step.rank), step, place });
  });
  const thread = svg("polyline", {
    class: "thread",
    points: spots.map((spot) => `${spot.x},${spot.y}`).join(" "),
  });
  const markers = spots.map(({ x, y, step, place }) => {
    const state = place === current ? "current" : place < current ? "past" : "";
    const circle = svg("circle", { cx: x, cy: y, r: place === current ? MARKER + 2 : MARKER });
    const number = svg("text", { x, y: y + 4 }, stepNumber(path, place));
    const marker = svg(
      "g",
      { class: `marker ${state}` },
      svg("title", {}, clip(step.text, 300)),
      circle,
      number,
    );
    marker.onclick = (event) => {
      event.stopPropagation();
      hands.step(place);
    };
    return marker;
  });
  return [thread, ...markers];
}
