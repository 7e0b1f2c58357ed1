// Debian's Chromium, or the one that CHROMIUM names, showing pages that the command at RANKFALL writes.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

/** @import { Viewport } from "puppeteer-core" */

/**
 * The part of `run --json` that a page is held against.
 * @typedef {{ outcome: string, log: string[], chain: { text: string }[], stats: { ranks: number } }} Result
 * @typedef {{ viewport?: Viewport, scheme?: "light" | "dark" }} Screen
 */

export const DESK = { width: 1440, height: 900 };
export const PHONE = { width: 375, height: 740, isMobile: true, hasTouch: true };

const folder = mkdtempSync(join(tmpdir(), "rankfall-"));
const browser = await puppeteer.launch({
  executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
  args: [
    "--disable-gpu",
    "--disable-component-update",
    ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
  ],
});
let written = 0;

/**
 * Has `rankfall run` write a page, and opens it. `problems` collects errors, dialogs and requests.
 * @param {string[]} flags
 * @param {Screen} screen
 */
export async function open(flags, { viewport = DESK, scheme = "light" } = {}) {
  const file = join(folder, `${written++}.html`);
  const command = ["run", ...flags, "--json", "--html", file];
  /** @type {Result} */
  const result = JSON.parse(
    execFileSync(process.env.RANKFALL ?? "rankfall", command, { encoding: "utf8", maxBuffer: 1 << 26 }),
  );
  const [page, url] = [await browser.newPage(), pathToFileURL(file).href];
  /** @type {string[]} */
  const problems = [];
  page.on("pageerror", (error) => problems.push(`${error}`));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => request.url() !== url && problems.push(`asked for ${request.url()}`));
  page.on("dialog", (dialog) => {
    problems.push(`opened a dialog: ${dialog.message()}`);
    dialog.dismiss();
  });
  await page.setViewport(viewport);
  await page.emulateMediaFeatures([
    { name: "prefers-color-scheme", value: scheme },
    // A click would miss what is still scrolling.
    { name: "prefers-reduced-motion", value: "reduce" },
  ]);
  await page.goto(url);

  /** @param {string} selector */
  const texts = (selector) => page.$$eval(selector, (all) => all.map((element) => element.textContent));
  /** @param {string} selector */
  const text = async (selector) => (await texts(selector))[0];
  return { page, result, file, problems, text, texts };
}

export async function close() {
  await browser.close();
  rmSync(folder, { recursive: true });
}
