// The player: it holds where the reader is, and has every panel show that.

import { makeAxis, timestamp } from "./clock.js";
import { prefixLength, subjectName, subjectsOf } from "./data.js";
import { byId, html, setAttributes, setText } from "./dom.js";
import { drawMachines } from "./machines.js";
import { drawMap } from "./map.js";
import { drawChain, drawLog, showNotes, showSentence } from "./story.js";
import { drawTimeline } from "./timeline.js";

/** @import { Line, Page, Panel, Replay, Subject, View } from "./data.js" */

/** In milliseconds: playing the whole axis, and resting for each letter of a step's sentence. */
const PACE = { whole: 12_000, letter: 30 };
const MOST_ZOOM = 64;

class Player {
  /** @type {Panel[]} */
  panels = [];
  zoom = 1;
  /** Until the reader picks, the state machines follow the steps. */
  hasPicked = false;
  /** @type {number | undefined} The animation frame that is due, while it plays. */
  frame;
  scrubber = /** @type {HTMLInputElement} */ (byId("scrub"));
  toScale = /** @type {HTMLInputElement} */ (byId("to-scale"));

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    this.run = page.runs[0];
    this.axis = makeAxis(this.run, false);
    this.view = this.opening();
  }

  /**
   * A run opens at its first cause.
   * @returns {View}
   */
  opening() {
    const path = this.run.chain.map((step) => this.run.steps[step]);
    const picked = { ranks: [this.run.ranks[0].rank], host: null };
    return { path, place: 1, time: path[1].time, line: null, picked };
  }

  /** @param {Replay} run */
  open(run) {
    this.pause();
    this.run = run;
    this.hasPicked = false;
    this.view = this.opening();
    this.draw();
  }

  draw() {
    const { run, page } = this;
    const pick = (/** @type {Subject} */ picked) => this.pick(picked);
    const step = (/** @type {number} */ place) => this.step(place);
    this.axis = makeAxis(run, this.toScale.checked);
    showNotes(run);
    [...byId("stacks").children].forEach((button, place) => {
      setAttributes(button, { "aria-pressed": page.runs[place] === run });
    });
    this.panels = [
      showSentence,
      drawMap(run, pick),
      drawTimeline(run, this.axis, this.zoom, { pick, step, seek: (time) => this.seek(time) }),
      drawMachines(run, page.tables, pick),
      drawChain(step),
      drawLog(run, (line) => this.explain(line)),
    ];
    this.show({});
  }

  /** @param {Partial<View>} change */
  show(change) {
    this.view = { ...this.view, ...change };
    const { time, place, path } = this.view;
    const recorded = new Set(this.run.tracks.map(subjectName));
    const acting = subjectsOf(path[place]).find((subject) => recorded.has(subjectName(subject)));
    if (acting && !this.hasPicked) this.view.picked = acting;
    for (const panel of this.panels) panel(this.view);
    this.scrubber.valueAsNumber = this.axis.position(time) * Number(this.scrubber.max);
    this.scrubber.ariaValueText = timestamp(time);
    byId("back").ariaDisabled = `${place === 0 && time === 0}`;
    byId("next").ariaDisabled = `${place === path.length - 1}`;
  }

  /** @param {Subject} picked */
  pick(picked) {
    this.hasPicked = true;
    this.show({ picked });
    byId("machines-card").scrollIntoView({ block: "nearest" });
  }

  /** @param {number} wanted */
  step(wanted) {
    const place = Math.min(Math.max(wanted, 0), this.view.path.length - 1);
    this.pause();
    this.show({ place, time: this.view.path[place].time });
  }

  /** From between two steps, back is to the one just passed. */
  back() {
    const { time, place, path } = this.view;
    this.step(time > path[place].time ? place : place - 1);
  }

  /** @param {number} wanted */
  seek(wanted) {
    const time = Math.round(Math.min(Math.max(wanted, 0), this.axis.time(1)));
    this.pause();
    this.show({ time, place: prefixLength(this.view.path, (step) => step.time <= time) - 1 });
  }

  /** @param {Line} line */
  explain(line) {
    const path = [this.view.path[0], ...line.path.map((step) => this.run.steps[step])];
    const last = path[path.length - 1];
    this.pause();
    this.hasPicked = false;
    this.show({ line, path, place: path.length - 1, time: Math.max(last.time, line.time) });
  }

  leaveLine() {
    this.view = { ...this.view, line: null, path: this.opening().path };
    this.seek(this.view.time);
  }

  play() {
    if (this.view.place === this.view.path.length - 1) this.step(0);
    let [before, restsUntil] = [performance.now(), 0];
    let position = this.axis.position(this.view.time);
    /** @param {number} now */
    const advance = (now) => {
      const { path, place } = this.view;
      const next = path[place + 1];
      if (!next) return this.pause();
      if (now >= restsUntil) {
        position += Math.max(now - before, 0) / PACE.whole;
        if (position < this.axis.position(next.time)) {
          this.show({ time: Math.max(this.axis.time(position), path[place].time) });
        } else {
          position = this.axis.position(next.time);
          restsUntil = now + PACE.letter * Math.min(next.text.length, 150);
          this.show({ place: place + 1, time: next.time });
        }
      }
      before = now;
      this.frame = requestAnimationFrame(advance);
    };
    this.frame = requestAnimationFrame(advance);
    setText(byId("play"), "Pause");
  }

  pause() {
    if (this.frame !== undefined) cancelAnimationFrame(this.frame);
    this.frame = undefined;
    setText(byId("play"), "Play");
  }

  toggle() {
    if (this.frame === undefined) this.play();
    else this.pause();
  }

  /** @param {number} factor */
  magnify(factor) {
    this.zoom = Math.min(Math.max(this.zoom * factor, 1), MOST_ZOOM);
    this.draw();
  }

  switchStack() {
    const { runs } = this.page;
    this.open(runs[(runs.indexOf(this.run) + 1) % runs.length]);
  }
}

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.style.colorScheme = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
}

/** @param {Player} player */
function offerStacks(player) {
  const { runs, noReference } = player.page;
  for (const run of runs) {
    const outcome = html("small", { "data-outcome": run.outcome }, run.outcome);
    const button = html("button", { type: "button" }, run.stack, " ", outcome);
    button.onclick = () => player.open(run);
    byId("stacks").append(button);
  }
  byId("no-reference").textContent = noReference;
}

/** @param {Player} player */
function listen(player) {
  /** @type {{ button?: string, keys: string[], act: () => void }[]} */
  const commands = [
    { button: "back", keys: ["ArrowLeft"], act: () => player.back() },
    { button: "next", keys: ["ArrowRight"], act: () => player.step(player.view.place + 1) },
    { button: "play", keys: [" ", "p"], act: () => player.toggle() },
    { button: "zoom-in", keys: ["+", "="], act: () => player.magnify(2) },
    { button: "zoom-out", keys: ["-"], act: () => player.magnify(0.5) },
    { button: "whole-chain", keys: ["Escape"], act: () => player.leaveLine() },
    { button: "theme", keys: ["t"], act: switchTheme },
    { keys: ["Home"], act: () => player.step(0) },
    { keys: ["End"], act: () => player.step(Infinity) },
    { keys: ["r"], act: () => player.switchStack() },
  ];
  for (const { button, act } of commands) if (button) byId(button).onclick = act;
  document.onkeydown = (event) => {
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    // A control that has the focus keeps the keys that are its own.
    const owners = key === " " ? "button, input, select" : key.length > 1 ? "#scrub, select" : "select";
    const isTaken = event.defaultPrevented || /** @type {Element} */ (event.target).matches(owners);
    const command = commands.find(({ keys }) => keys.includes(key));
    if (!command || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    command.act();
  };
  const { scrubber, toScale } = player;
  scrubber.oninput = () => player.seek(player.axis.time(scrubber.valueAsNumber / Number(scrubber.max)));
  toScale.onchange = () => player.draw();
  // A phone changes the height as it scrolls, and only the width matters.
  let width = innerWidth;
  window.onresize = () => {
    if (width !== innerWidth) player.draw();
    width = innerWidth;
  };
}

const player = new Player(JSON.parse(byId("data").textContent));
offerStacks(player);
listen(player);
player.draw();
