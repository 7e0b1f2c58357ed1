// Retakes docs/replay.png: `RANKFALL=../../target/release/rankfall node screenshot.js`

import { close, open } from "./browser.js";

const { page } = await open(["cma-peer-death"], { viewport: { width: 1540, height: 900 } });
await page.addStyleTag({ content: "#machines-card, footer { display: none }" });
await page.keyboard.press("ArrowRight");
await page.keyboard.press("ArrowRight");
await page.screenshot({ path: "../../docs/replay.png", fullPage: true });
await close();
