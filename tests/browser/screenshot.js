// Retakes docs/replay.png: `RANKFALL=../../target/release/rankfall node screenshot.js`

import { close, open } from "./browser.js";

const { page } = await open(["cma-peer-death"], { viewport: { width: 1440, height: 904 } });
await page.keyboard.press("ArrowRight");
await page.keyboard.press("ArrowRight");
await page.screenshot({ path: "../../docs/replay.png" });
await close();
