// The map: nodes in a row with their ranks, and the networks above and below them.

import { CONDITION_ORDER, CONDITIONS, legendEntry, sign } from "./conditions.js";
import { conditionAt, during, fates, hasEnded, latest, stepNumber, subjectName } from "./data.js";
import { byId, clip, pressable, setAttributes, setText, svg } from "./dom.js";

/** @import { Condition, Damage, Host, Network, Panel, Rank, Replay, Subject, View } from "./data.js" */
/** @typedef {{ x: number, y: number }} Spot */
/** @typedef {Spot & { host: Host, ranks: Rank[], columns: number, width: number }} Box */
/** @typedef {(subject: Subject) => void} Pick */

const CELL = { height: 32, gap: 8 };
const BOX = { padding: 8, header: 30, footer: 20, gap: 14 };
const TIER = 46;
const LETTER = 7;

/**
 * @param {Replay} run
 * @param {Pick} pick
 * @returns {Panel}
 */
export function drawMap(run, pick) {
  const room = byId("map").clientWidth;
  const { boxes, cellWidth, width, height } = arrange(run, room);
  const [wires, nodes, traffic] = [svg("g"), svg("g"), svg("g", { "aria-hidden": true })];
  /** @type {Panel[]} */
  const parts = [drawLegend(run)];

  const reach = [0, 0];
  run.cluster.networks.forEach((network, index) => {
    const side = index % 2;
    const level = (/** @type {number} */ tier) => reach[side] + (tier + 1) * TIER;
    const rows = network.switches.map(({ tier }) => (side ? height + level(tier) : -level(tier)));
    parts.push(...drawNetwork(wires, network, boxes, rows, side ? height : 0));
    reach[side] = level(Math.max(0, ...network.switches.map(({ tier }) => tier)));
  });

  /** @type {Map<number, Spot>} */
  const spots = new Map();
  for (const box of boxes) {
    parts.push(drawHost(nodes, box, height, box === boxes[0], pick));
    const left = box.x + (box.width - box.columns * (cellWidth + CELL.gap) + CELL.gap) / 2;
    box.ranks.forEach((rank, place) => {
      const x = left + (place % box.columns) * (cellWidth + CELL.gap);
      const y = BOX.header + Math.floor(place / box.columns) * (CELL.height + CELL.gap);
      spots.set(rank.rank, { x: x + cellWidth / 2, y: y + CELL.height / 2 });
      parts.push(drawRank(nodes, rank, { x, y }, cellWidth, pick));
    });
  }
  const fate = fates(run);
  parts.push((view) => {
    traffic.replaceChildren(
      ...drawTraffic(run, view, fate, spots, pick),
      ...drawStep(view, spots, cellWidth),
    );
  });

  const [top, bottom] = [reach[0] + 26, reach[1] ? reach[1] + 26 : 22];
  const [fullWidth, fullHeight] = [Math.max(width, 260) + 24, top + height + bottom];
  const viewBox = `${(width - fullWidth) / 2} ${-top} ${fullWidth} ${fullHeight}`;
  const scale = Math.min(Math.max(room / fullWidth, 0.75), Math.max(1, Math.min(1.5, 270 / fullHeight)));
  const size = { width: Math.floor(fullWidth * scale), height: fullHeight * scale };
  byId("map").replaceChildren(svg("svg", { viewBox, ...size }, wires, nodes, traffic));
  byId("map-note").textContent = run.cluster.leftOut;
  return (view) => {
    for (const part of parts) part(view);
  };
}

/**
 * Takes as few rows of ranks as fit the room.
 * @param {Replay} run
 * @param {number} room
 */
function arrange(run, room) {
  const cellWidth = 31 + 9 * `${Math.max(...run.ranks.map(({ rank }) => rank))}`.length;
  for (let rows = 1; ; rows++) {
    let x = 0;
    const boxes = run.cluster.hosts.map((host, place) => {
      const ranks = run.ranks.filter((rank) => rank.host === host.host);
      const columns = Math.ceil(ranks.length / rows);
      const heading = Math.min(host.host.length, 14) * LETTER + (place === 0 ? 66 : 0);
      const inner = Math.max(columns * (cellWidth + CELL.gap) - CELL.gap, heading, 48);
      const box = { host, ranks, columns, x, y: 0, width: inner + 2 * BOX.padding };
      x += box.width + BOX.gap;
      return box;
    });
    if (x < room || rows === 4 || boxes.every(({ columns }) => columns <= 1)) {
      const deepest = Math.max(
        ...boxes.map(({ ranks, columns }) => Math.ceil(ranks.length / (columns || 1))),
      );
      const footer = boxes.some(({ host, ranks }) => host.ranks > ranks.length) ? BOX.footer : 0;
      const height = BOX.header + deepest * (CELL.height + CELL.gap) + footer;
      return { boxes, cellWidth, width: x - BOX.gap, height };
    }
  }
}

/**
 * Marks a shape, and names the fault beside it, while a fault acts on it.
 * @param {SVGElement} layer
 * @param {SVGElement} shape
 * @param {Damage[]} damage
 * @param {Spot} spot
 * @returns {Panel}
 */
function showDamage(layer, shape, damage, { x, y }) {
  const label = svg("text", { class: "damage", x, y });
  layer.append(label);
  return ({ time }) => {
    const acting = damage.filter(({ from, to }) => from <= time && time < to);
    shape.classList.toggle("damaged", acting.length > 0);
    setText(label, [...new Set(acting.map((fault) => `✕ ${fault.label}`))].join(" "));
  };
}

/**
 * @param {SVGElement} layer
 * @param {Network} network
 * @param {Box[]} boxes
 * @param {number[]} rows The height of each switch.
 * @param {number} edge Where cables leave the boxes.
 */
function drawNetwork(layer, network, boxes, rows, edge) {
  const middles = boxes.map(({ x, width }) => x + width / 2);
  const span = boxes[boxes.length - 1].x + boxes[boxes.length - 1].width;
  const spots = network.switches.map(({ tier }, place) => {
    const below = network.cables.filter(({ ends }) => ends[1] === place).map(({ ends }) => middles[ends[0]]);
    const peers = network.switches.filter((other) => other.tier === tier);
    const spaced = span / 2 + (peers.indexOf(network.switches[place]) - (peers.length - 1) / 2) * 110;
    return { x: below.length ? (Math.min(...below) + Math.max(...below)) / 2 : spaced, y: rows[place] };
  });
  const [lines, labels] = [svg("g"), svg("g")];
  layer.append(lines, labels);
  /** @type {(from: Spot, to: Spot, damage: Damage[], along: number) => Panel} */
  const wire = (from, to, damage, along) => {
    const bend = from.y === to.y ? from.y + Math.sign(from.y) * 30 : (from.y + to.y) / 2;
    const d = `M${from.x} ${from.y}C${from.x} ${bend} ${to.x} ${bend} ${to.x} ${to.y}`;
    const line = lines.appendChild(svg("path", { class: "wire", d }));
    const y = from.y + (bend - from.y) * (along ? 1 : 0.5) + 4;
    return showDamage(labels, line, damage, { x: from.x + (to.x - from.x) * along, y });
  };
  return [
    ...network.cables.map(({ ends, damage }) =>
      wire({ x: middles[ends[0]], y: edge }, spots[ends[1]], damage, 0),
    ),
    ...network.trunks.map(({ ends, damage }) => wire(spots[ends[0]], spots[ends[1]], damage, 0.5)),
    ...network.switches.map(({ name, damage }, place) => {
      const { x, y } = spots[place];
      const words = network.switches.length > 1 ? name : `${network.name} switch`;
      const text = clip(place === 0 && network.switches.length > 1 ? `${network.name} ${name}` : words, 20);
      const width = text.length * 6.2 + 14;
      const box = svg("rect", { x: x - width / 2, y: y - 10, width, height: 20, rx: 10 });
      const tip = svg("title", {}, `${name} of ${network.name}`);
      const shape = labels.appendChild(
        svg("g", { class: "switch" }, tip, box, svg("text", { x, y: y + 4 }, text)),
      );
      return showDamage(labels, shape, damage, { x, y: y < 0 ? y - 14 : y + 22 });
    }),
  ];
}

/**
 * @param {SVGElement} layer
 * @param {Box} box
 * @param {number} height
 * @param {boolean} hasLauncher
 * @param {Pick} pick
 * @returns {Panel}
 */
function drawHost(layer, { host, ranks, x, width }, height, hasLauncher, pick) {
  const name = svg("text", { class: "name", x: x + BOX.padding, y: 16 }, clip(host.host, 14));
  const frame = svg("rect", { x, width, height, rx: 8 });
  const shape = layer.appendChild(svg("g", { class: "host" }, svg("title", {}, host.host), frame, name));
  pressable(name, () => pick({ ranks: [], host: host.host }));
  if (hasLauncher) {
    const launcher = svg("text", { class: "launcher", x: x + width - BOX.padding, y: 16 }, "launcher");
    shape.append(pressable(launcher, () => pick({ ranks: [], host: null })));
  }
  if (host.ranks > ranks.length) {
    const rest = `+${(host.ranks - ranks.length).toLocaleString("en")} more`;
    shape.append(svg("text", { class: "rest", x: x + width / 2, y: height - 7 }, rest));
  }
  const damage = showDamage(layer, shape, host.damage, { x: x + width / 2, y: height + 15 });
  return (view) => {
    damage(view);
    const step = view.path[view.place];
    const isHere =
      step.rank === null && step.host !== null ? step.host === host.host : step.byLauncher && hasLauncher;
    shape.classList.toggle("acting", isHere);
  };
}

/**
 * @param {SVGElement} layer
 * @param {Rank} rank
 * @param {Spot} corner
 * @param {number} width
 * @param {Pick} pick
 * @returns {Panel}
 */
function drawRank(layer, rank, { x, y }, width, pick) {
  const { height } = CELL;
  const ring = svg("rect", {
    class: "ring",
    x: x - 3,
    y: y - 3,
    width: width + 6,
    height: height + 6,
    rx: 8,
  });
  const [tip, mark] = [svg("title"), sign("unstarted", x + 14, y + height / 2)];
  const number = svg("text", { x: x + 25, y: y + height / 2 + 4.5 }, `${rank.rank}`);
  const box = svg("rect", { x, y, width, height, rx: 6 });
  const cell = svg("g", { class: "rank", "data-rank": rank.rank }, tip, ring, box, mark, number);
  layer.append(pressable(cell, () => pick({ ranks: [rank.rank], host: null })));
  return ({ time, path, place, picked }) => {
    const condition = conditionAt(rank, time);
    const call = during(rank.calls, time);
    const isAlive = !hasEnded(condition);
    const label = `Rank ${rank.rank}: ${CONDITIONS[condition].word}${call && isAlive ? `, in ${call.name}` : ""}`;
    const isPicked = picked.ranks.includes(rank.rank);
    setAttributes(cell, { "data-condition": condition, "aria-label": label, "aria-pressed": isPicked });
    setText(tip, label);
    mark.setAttribute("d", CONDITIONS[condition].sign);
    cell.classList.toggle("acting", path[place].rank === rank.rank && !path[place].byLauncher);
  };
}

/**
 * An arrow for each pair of ranks with a message under way, and a band for the step's and the picked connection.
 * @param {Replay} run
 * @param {View} view
 * @param {ReturnType<typeof fates>} fate
 * @param {Map<number, Spot>} spots
 * @param {Pick} pick
 */
function drawTraffic(run, { time, path, place, picked }, fate, spots, pick) {
  /** @type {Map<string, { ranks: number[], kind: string }>} */
  const pairs = new Map();
  for (const message of run.messages) {
    const { sender, receiver, sent, received } = message;
    if (sent > time || (received !== null && received <= time) || fate(message) === "stranded") continue;
    pairs.set(`${sender} ${receiver}`, { ranks: [sender, receiver], kind: fate(message) });
  }
  const { rank, peer } = path[place];
  const marked = [picked.ranks, rank === null || peer === null ? [] : [peer, rank]];
  for (const [one, other] of marked.filter((ranks) => ranks.length === 2)) {
    const ranks = pairs.has(`${other} ${one}`) && !pairs.has(`${one} ${other}`) ? [other, one] : [one, other];
    pairs.set(subjectName({ ranks, host: null }), { ranks, kind: "marked" });
  }
  return [...pairs.values()].reverse().flatMap(({ ranks, kind }) => {
    const [from, to] = ranks.map((rank) => spots.get(rank));
    if (!from || !to || from === to) return [];
    const subject = { ranks, host: null };
    const tip = svg("title", {}, subjectName(subject));
    const arrow = svg("path", { class: `message ${kind}`, d: arc(from, to) }, tip);
    arrow.onclick = () => pick(subject);
    return [arrow];
  });
}

/**
 * The step's number, on the rank that acts.
 * @param {View} view
 * @param {Map<number, Spot>} spots
 * @param {number} cellWidth
 */
function drawStep({ path, place }, spots, cellWidth) {
  const spot = spots.get(path[place].rank ?? -1);
  if (!spot || path[place].byLauncher) return [];
  const [x, y] = [spot.x + cellWidth / 2, spot.y - CELL.height / 2];
  const number = svg("text", { x, y: y + 4 }, stepNumber(path, place));
  return [svg("g", { class: "marker current" }, svg("circle", { cx: x, cy: y, r: 8 }), number)];
}

/**
 * From the edge of one cell to the edge of another. The two directions bow to opposite sides.
 * @param {Spot} from
 * @param {Spot} to
 */
function arc(from, to) {
  if (from.x === to.x) {
    const [x, way] = [
      from.x + Math.sign(to.y - from.y) * 8,
      Math.sign(to.y - from.y) * (CELL.height / 2 - 5),
    ];
    return `M${x} ${from.y + way}L${x} ${to.y - way}`;
  }
  const side = Math.sign(to.x - from.x);
  const [start, finish] = [from.y + (side * CELL.height) / 2, to.y + (side * CELL.height) / 2];
  const bow = (start + finish) / 2 + side * Math.min(10 + Math.abs(to.x - from.x) / 10, 26);
  return `M${from.x + side * 5} ${start}Q${(from.x + to.x) / 2} ${bow} ${to.x - side * 5} ${finish}`;
}

/**
 * The legend counts every rank of the job, the folded ones too.
 * @param {Replay} run
 * @returns {Panel}
 */
function drawLegend(run) {
  const census = run.folded?.census ?? [];
  const occurs = (/** @type {Condition} */ wanted) =>
    run.ranks.some(({ conditions }) => conditions.some(({ condition }) => condition === wanted)) ||
    census.some(({ counts }) => counts[wanted]);
  const entries = CONDITION_ORDER.filter(occurs).map((condition) => ({
    condition,
    ...legendEntry(condition),
  }));
  byId("legend").replaceChildren(...entries.map(({ entry }) => entry));
  return ({ time }) => {
    for (const { condition, entry, count } of entries) {
      const shown = run.ranks.filter((rank) => conditionAt(rank, time) === condition).length;
      const total = shown + (latest(census, time)?.counts[condition] ?? 0);
      setText(count, total.toLocaleString("en"));
      entry.classList.toggle("none", total === 0);
    }
  };
}
