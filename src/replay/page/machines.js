// The state machines of the picked rank, connection, node or launcher, with the present state marked.

import { duration } from "./clock.js";
import { CONDITIONS } from "./conditions.js";
import { conditionAt, during, hasEnded, subjectName } from "./data.js";
import { byId, html, setAttributes, setText, svg } from "./dom.js";

/** @import { Panel, Replay, Subject, Table, Track, View } from "./data.js" */

const STATE = { height: 24, gap: 18 };

/**
 * @param {Replay} run
 * @param {Record<string, Table>} tables
 * @param {(subject: Subject) => void} pick
 * @returns {Panel}
 */
export function drawMachines(run, tables, pick) {
  const ranks = run.ranks.map(({ rank }) => ({ ranks: [rank], host: null }));
  /** @type {Map<string, Subject>} */
  const subjects = new Map([...ranks, ...run.tracks].map((subject) => [subjectName(subject), subject]));
  const menu = /** @type {HTMLSelectElement} */ (byId("subject"));
  menu.onchange = () => pick(/** @type {Subject} */ (subjects.get(menu.value)));
  let shown = "";
  /** @type {Panel[]} */
  let diagrams = [];
  return (view) => {
    const name = subjectName(view.picked);
    if (name !== shown) {
      shown = name;
      subjects.set(name, view.picked);
      menu.replaceChildren(...[...subjects.keys()].map((name) => html("option", { value: name }, name)));
      menu.value = name;
      const tracks = run.tracks.filter((track) => subjectName(track) === name);
      tracks.sort((a, b) => Number(a.machine === "message") - Number(b.machine === "message"));
      byId("machines").replaceChildren(tracks.length ? "" : "None of its machines moves in this run.");
      diagrams = tracks.map((track) => drawMachine(track, tables[track.machine], deathOf(run, track)));
    }
    setText(byId("doing"), doing(run, view));
    for (const diagram of diagrams) diagram(view);
  };
}

/**
 * @param {Replay} run
 * @param {View} view
 */
function doing(run, { picked, time }) {
  const rank = run.ranks.find(({ rank }) => picked.ranks.length === 1 && picked.ranks[0] === rank);
  if (!rank) return "";
  const condition = conditionAt(rank, time);
  const start = `Rank ${rank.rank} on ${rank.host}: ${CONDITIONS[condition].word}`;
  if (hasEnded(condition)) return `${start} (${rank.end}).`;
  const call = during(rank.calls, time);
  if (!call || call.isFolded) return `${start}.`;
  const into = time > call.from ? `${duration(time - call.from)} into` : "starting";
  return `${start}, ${into} ${`${call.name} ${call.detail}`.trim()}.`;
}

/**
 * What a process holds stops with it, in whatever state it was.
 * @param {Replay} run
 * @param {Track} track
 */
function deathOf(run, { ranks, machine }) {
  const owner = run.ranks.find(({ rank }) => rank === ranks[0] && !["process", "message"].includes(machine));
  return owner?.conditions.find(({ condition }) => ["dying", "dead"].includes(condition))?.from ?? Infinity;
}

/** @param {Track} track */
function caption({ machine, ranks }) {
  const name = machine === "message" ? "latest message" : machine.replace("-", " ");
  return ranks.length === 2 ? `${name}, ${ranks.join("\u00a0→\u00a0")}` : name;
}

/**
 * States in a column. Moves down the column bow to the right, and moves back to the left.
 * @param {Track} track
 * @param {Table} table
 * @param {number} death
 * @returns {Panel}
 */
function drawMachine(track, { states, moves }, death) {
  const half = Math.max(...states.map((state) => state.length)) * 3.4 + 16;
  const middle = (/** @type {number} */ state) => state * (STATE.height + STATE.gap) + STATE.height / 2 + 2;
  const bow = (/** @type {number[]} */ [from, to]) => (to === from + 1 ? 0 : 8 + 7 * Math.abs(to - from));
  const arrows = moves.map(([from, to]) => {
    const side = Math.sign(to - from);
    const [edge, far] = [side * half, side * (half + bow([from, to]))];
    const [start, finish] = [middle(from) + side * 4, middle(to) - side * 4];
    const straight = `M0 ${middle(from) + STATE.height / 2}v${STATE.gap - 1}`;
    const bowed = `M${edge} ${start}C${far} ${start} ${far} ${finish} ${edge + side} ${finish}`;
    return svg("path", { class: "move", d: to === from + 1 ? straight : bowed });
  });
  const boxes = states.map((name, state) => {
    const { height } = STATE;
    const box = svg("rect", { x: -half, y: middle(state) - height / 2, width: 2 * half, height, rx: 12 });
    return svg("g", { class: "state" }, box, svg("text", { y: middle(state) + 4 }, name));
  });
  const reach = half + 0.8 * Math.max(...moves.map(bow)) + 4;
  const [width, height] = [2 * reach, middle(states.length - 1) + STATE.height / 2 + 2];
  const frame = { viewBox: `${-reach} 0 ${width} ${height}`, width, height, role: "img" };
  const [drawing, note] = [svg("svg", frame, ...arrows, ...boxes), html("small")];
  byId("machines").append(html("figure", {}, html("figcaption", {}, caption(track), note), drawing));

  return ({ time }) => {
    const isEarly = track.machine === "message" && time < track.stays[0].to;
    const stay = isEarly ? undefined : during(track.stays, Math.min(time, track.stays.at(-1)?.to ?? time));
    const before = stay && track.stays[track.stays.indexOf(stay) - 1];
    const cameFrom = stay && before?.to === stay.from ? before.state : undefined;
    boxes.forEach((box, state) => {
      box.classList.toggle("current", state === stay?.state);
    });
    moves.forEach(([from, to], place) => {
      arrows[place].classList.toggle("taken", from === cameFrom && to === stay?.state);
    });
    let now = isEarly ? "none yet" : "left out at this time";
    if (stay)
      now =
        time > stay.from
          ? `${states[stay.state]} for ${duration(time - stay.from)}`
          : `now ${states[stay.state]}`;
    if (stay && stay.from <= death && death <= time) now = `${states[stay.state]} when it died`;
    setText(note, now);
    setAttributes(drawing, { "aria-label": `${caption(track)}: ${now}` });
  };
}
