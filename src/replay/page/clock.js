// The time axis. One failure spans microseconds and minutes, so the axis is stretched where things happen.

import { prefixLength } from "./data.js";

/** @import { Replay } from "./data.js" */

/**
 * @typedef {object} Axis
 * @property {(time: number) => number} position From 0 to 1.
 * @property {(position: number) => number} time
 * @property {number[]} moments The times of the steps, in order.
 */

/** @type {[number, string][]} */
const UNITS = [
  [3.6e12, "h"],
  [6e10, "min"],
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
];

/** @param {number} nanos */
export function duration(nanos) {
  const [scale, unit] = UNITS.find(([scale]) => nanos >= scale) ?? [1, "ns"];
  return `${Number((nanos / scale).toPrecision(3))} ${unit}`;
}

/** @param {number} nanos */
export function timestamp(nanos) {
  return `${(Math.floor(nanos / 1e3) / 1e6).toFixed(6)} s`;
}

/** @param {number[]} times */
function ordered(times) {
  return [...new Set(times)].sort((a, b) => a - b);
}

/**
 * Joins the points with straight lines.
 * @param {number[]} xs
 * @param {number[]} ys
 * @returns {(x: number) => number}
 */
function through(xs, ys) {
  return (x) => {
    const next = prefixLength(xs, (known) => known <= x);
    if (next === 0 || next === xs.length) return ys[Math.max(next - 1, 0)];
    return ys[next - 1] + ((ys[next] - ys[next - 1]) * (x - xs[next - 1])) / (xs[next] - xs[next - 1]);
  };
}

/**
 * Lays times out from 0 to 1, each gap as wide as its weight.
 * @param {number[]} times
 * @param {(gap: number, place: number) => number} weigh
 */
function spread(times, weigh) {
  let total = 0;
  const sums = times.map((time, place) => {
    if (place > 0) total += weigh(time - times[place - 1], place);
    return total;
  });
  return through(
    times,
    sums.map((sum) => sum / (total || 1)),
  );
}

/**
 * Part of the width goes to the gaps between steps, by the logarithm of their length. The rest goes to
 * messages, and most of it to those nearest a step.
 * @param {Replay} run
 * @param {boolean} isToScale
 * @returns {Axis}
 */
export function makeAxis(run, isToScale) {
  const end = Math.max(run.end, 1);
  const moments = ordered([0, end, ...run.chain.map((step) => run.steps[step].time)]);
  if (isToScale) return { position: (time) => time / end, time: (position) => position * end, moments };

  const traffic = ordered([0, ...run.messages.flatMap(({ sent, received }) => [sent, received ?? sent])]);
  const focal = moments.length > 2 ? moments.slice(1, -1) : moments;
  const foci = focal.map((moment) => prefixLength(traffic, (time) => time < moment));
  const reach = 5 * run.ranks.length;
  const byTraffic = spread(traffic, (gap, place) => {
    const distance = Math.min(...foci.map((focus) => Math.abs(focus - place)));
    return Math.log(2 + Math.min(gap, 1e6) / 100) / (1 + (distance / reach) ** 2);
  });
  const bySteps = spread(moments, (gap) => 1.5 + Math.log10(1 + gap / 1e3) / 3);
  const share = Math.min(traffic.length / 80, run.outcome === "completed" ? 0.6 : 0.3);

  const times = ordered([...moments, ...traffic]);
  const blend = times.map((time) => (1 - share) * bySteps(time) + share * byTraffic(time));
  const positions = blend.map((position) => position / blend[blend.length - 1]);
  return { position: through(times, positions), time: through(positions, times), moments };
}
