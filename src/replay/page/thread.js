// The steps on the timeline: a numbered mark for each, and a thread from each to what it led to.

import { stepNumber } from "./data.js";
import { clip, svg } from "./dom.js";

/** @import { Replay, Step, View } from "./data.js" */
/** @import { Hands, Sheet } from "./timeline.js" */
/** @typedef {{ x: number, y: number, step: Step, place: number }} Mark */

const RADIUS = 9;
const APART = 2 * RADIUS + 2;

/** @param {Step} step */
export function rowOf({ rank, byLauncher }) {
  return byLauncher ? "launcher" : (rank ?? "cluster");
}

/**
 * @param {Replay} run
 * @param {View} view
 * @param {Sheet} sheet
 * @param {Hands} hands
 */
export function drawSteps(run, { path, place: current }, sheet, hands) {
  const marks = placeMarks(path, sheet);
  const threads = marks.flatMap((to) => {
    const from = marks.find(({ step }) => step === run.steps[to.step.parent ?? -1]);
    if (!from) return [];
    // Along a row, it keeps clear of the row's words.
    const lift = from.y === to.y && to.x - from.x > APART + 1 ? sheet.bar + 8 : 0;
    const [x, y] = [(from.x + to.x) / 2, (from.y + to.y) / 2 - lift];
    const kind = to.place > current ? "thread future" : "thread";
    return [svg("path", { class: kind, d: `M${from.x} ${from.y}Q${x} ${y} ${to.x} ${to.y}` })];
  });
  const markers = marks.map(({ x, y, step, place }) => {
    const circle = svg("circle", { cx: x, cy: y, r: place === current ? RADIUS + 2 : RADIUS });
    const number = svg("text", { x, y: y + 4 }, stepNumber(path, place));
    const kind = place === current ? "marker current" : "marker";
    const marker = svg("g", { class: kind }, svg("title", {}, clip(step.text, 300)), circle, number);
    marker.onclick = (event) => {
      event.stopPropagation();
      hands.step(place);
    };
    return marker;
  });
  return [...threads, ...markers];
}

/**
 * Steps of one moment and one row stand side by side, within the sheet.
 * @param {Step[]} path
 * @param {Sheet} sheet
 */
export function placeMarks(path, { x, y, right }) {
  /** @type {Mark[]} */
  const marks = [];
  path.forEach((step, place) => {
    if (step.kind !== "link") return;
    const row = y(rowOf(step));
    const taken = marks.filter((mark) => mark.y === row).map((mark) => mark.x + APART);
    marks.push({ x: Math.max(x(step.time), ...taken), y: row, step, place });
  });
  /** @type {Map<number, number>} */
  const limits = new Map();
  for (const mark of marks.toReversed()) {
    mark.x = Math.min(mark.x, limits.get(mark.y) ?? right - RADIUS);
    limits.set(mark.y, mark.x - APART);
  }
  return marks;
}
