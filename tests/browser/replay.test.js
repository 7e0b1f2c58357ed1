// The replay page, used as a reader would, and held against what `run --json` says of the same run.

import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { after, test } from "node:test";
import axe from "axe-core";
import { close, DESK, open, PHONE } from "./browser.js";

/** @import { KeyInput } from "puppeteer-core" */

const DEATH = ["recv-disconnect"];
const SILENCE = [
  "../../scenarios/recorded/link-down-intel-2021.11.toml",
  "--unset",
  "time_limit",
  "--set",
  "step.chat.repeat=20",
];

after(close);

/**
 * A test of one page, which must also raise no error and ask for nothing.
 * @param {string} name
 * @param {Parameters<typeof open>} how
 * @param {(replay: Awaited<ReturnType<typeof open>>) => Promise<void>} body
 */
function pageTest(name, how, body) {
  test(name, async () => {
    const replay = await open(...how);
    await body(replay);
    assert.deepEqual(replay.problems, []);
    await replay.page.close();
  });
}

/** @param {string} sentence */
function shown(sentence) {
  return sentence.replaceAll("`", "");
}

/** @param {string[]} counts */
function sum(counts) {
  return counts.reduce((total, count) => total + Number(count.replaceAll(",", "")), 0);
}

for (const file of readdirSync("../../scenarios/incidents")) {
  const name = file.replace(".toml", "");
  pageTest(`${name} steps along its chain, and counts every rank`, [[name]], async (replay) => {
    const { page, result, text, texts } = replay;
    for (const link of result.chain) {
      assert.equal(await text("#sentence"), shown(link.text));
      assert.equal(sum(await texts("#legend b")), result.stats.ranks);
      await page.keyboard.press("ArrowRight");
    }
    assert.equal(await text("#step"), "End");
    await page.keyboard.press("r");
    assert.match(await text("#facts"), /^reference/);
  });
}

pageTest(
  "buttons step, and the map and the state machines follow",
  [DEATH],
  async ({ page, text, texts }) => {
    const condition = (/** @type {number} */ rank) =>
      page.$eval(`.rank[data-rank="${rank}"]`, (cell) => cell.getAttribute("data-condition"));
    await page.click("#back");
    assert.equal(await condition(0), "unstarted");
    await page.click("#next");
    assert.deepEqual([await condition(0), await condition(28)], ["dying", "blocked"]);
    assert.equal((await texts(".state.current"))[0], "Exiting");
    await page.click("#next");
    await page.click("#next");
    assert.deepEqual([await condition(0), (await texts(".state.current"))[0]], ["dead", "Dead"]);

    await page.click('.rank[data-rank="28"]');
    assert.match(await text("#doing"), /^Rank 28 on n2: blocked, .* into MPI_Recv of .* from rank 0/);
    assert.deepEqual(await texts(".state.current"), ["Running", "Waiting", "Mapped"]);
    await page.select("#subject", "Connection 0 ↔ 28");
    assert.deepEqual(await texts(".state.current"), ["Connected", "Connected", "Streaming", "Delivered"]);
    await page.click("#next");
    assert.deepEqual(await texts(".state.current"), ["Connected", "Idle", "Streaming", "Delivered"]);
  },
);

pageTest("it plays, pauses and scrubs", [DEATH], async ({ page, text }) => {
  await page.keyboard.press("Home");
  await page.keyboard.press("Space");
  await page.waitForFunction(() => document.getElementById("time")?.textContent !== "0.000000 s");
  await page.click("#play");
  const paused = await text("#time");
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  assert.deepEqual([await text("#time"), await text("#play")], [paused, "Play"]);
  await page.focus("#scrub");
  await page.keyboard.press("PageUp");
  assert.ok(Number.parseFloat(await text("#time")) > Number.parseFloat(paused));
  await page.keyboard.press("End");
  assert.equal(await text("#step"), "End");
});

pageTest(
  "a line of the log leads back to the first cause",
  [DEATH],
  async ({ page, result, text, texts }) => {
    assert.deepEqual(await texts("#log button"), result.log);
    await page.click("#log button");
    assert.match(await text("#step"), /which printed the line/);
    assert.match(await text("#sentence"), /rank 28/i);
    assert.equal((await texts("#chain button > :nth-child(2)"))[1], result.chain[0].text);
    await page.keyboard.press("Escape");
    assert.equal(await text("#chain-heading"), "What really happened");
  },
);

pageTest("microseconds and minutes are both readable", [SILENCE], async ({ page, texts }) => {
  const ruler = async () => (await texts(".ruler text")).join(", ");
  assert.match(await ruler(), /µs, .*min of silence/);
  await page.click("#to-scale");
  assert.doesNotMatch(await ruler(), /µs/);
});

pageTest("the switch shows the same seed on reference", [SILENCE], async ({ page, text }) => {
  await page.keyboard.press("End");
  assert.match(await text("#sentence"), /^Hung/);
  await page.click("#stacks button:last-child");
  await page.keyboard.press("End");
  assert.match(await text("#sentence"), /^Completed/);
});

pageTest("the keyboard alone picks a rank and a line", [DEATH], async ({ page, text }) => {
  /** @type {(selector: string, ...keys: KeyInput[]) => Promise<void>} */
  const tabTo = async (selector, ...keys) => {
    for (let presses = 0; !(await page.$(`${selector}:focus`)); presses++) {
      assert.ok(presses < 60, `no tab reaches ${selector}`);
      await page.keyboard.press("Tab");
    }
    for (const key of keys) await page.keyboard.press(key);
  };
  await tabTo('.rank[data-rank="1"]', "Enter");
  assert.match(await text("#doing"), /^Rank 1 on n1/);
  await tabTo("#log button", "ArrowDown", "Enter");
  assert.ok(await page.$('#log button:nth-child(2)[aria-current="true"]'));
});

pageTest("markup in a scenario stays text", [["markup.toml"]], async ({ page, text }) => {
  const title = "</title></script><img src=x onerror=alert(1)> & <b>bold</b> {data} <!--";
  assert.deepEqual([await text("h1"), await page.title()], [title, `${title} · rankfall`]);
  assert.match(await text("#sentence"), /<script>alert\(2\)<\/script>/);
  assert.deepEqual([(await page.$$("img, h1 *")).length, (await page.$$("script")).length], [0, 2]);
});

const KILL = ["kind=kill", "rank=3000", "step=1"].flatMap((key) => ["--set", `fault.1.${key}`]);
const LARGE = ["tiny", "--set", "cluster.nodes=128", "--set", "job.ranks_per_node=32", ...KILL];
pageTest("a large job folds", [LARGE], async ({ page, file, texts }) => {
  assert.ok(statSync(file).size < 5e6);
  assert.ok(await page.$('.rank[data-rank="3000"][data-condition="dying"]'));
  assert.equal(sum(await texts("#legend b")), 128 * 32);
});

for (const [name, viewport, scheme] of /** @type {const} */ ([
  ["a light desk", DESK, "light"],
  ["a dark phone", PHONE, "dark"],
])) {
  pageTest(`on ${name} it fits, and axe finds nothing`, [DEATH, { viewport, scheme }], async ({ page }) => {
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width);
    const paper = await page.$eval("body", (body) => getComputedStyle(body).backgroundColor);
    assert.equal(Number(paper.match(/\d+/)) < 128, scheme === "dark");
    const signs = await page.$$eval("#legend .sign", (all) => all.map((sign) => sign.getAttribute("d")));
    assert.ok(signs.length > 4 && new Set(signs).size === signs.length, "each condition has its own sign");
    await page.evaluate(axe.source);
    const { violations } = /** @type {axe.AxeResults} */ (await page.evaluate("axe.run()"));
    assert.deepEqual(
      violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
      [],
    );
  });
}
