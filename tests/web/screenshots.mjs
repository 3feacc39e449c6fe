// Stages a night's work in a scratch home, and saves each page at phone and desktop widths, light and dark.
// usage: SAYSO_BIN=/path/to/sayso [BUSY=12] node screenshots.mjs FOLDER. BUSY adds that many rounds of questions and notices.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { json, judge, sayso, sh, withInbox } from "./browser.mjs";

const folder = resolve(process.argv[2]);
// Writing in a temporary folder is no effect, so the home must be elsewhere.
const home = mkdtempSync(new URL("../../target/screenshots-", import.meta.url).pathname);
const { PATH, SCALE = "1", PHONE = "390", BUSY = "0" } = process.env;
for (const name of Object.keys(process.env)) delete process.env[name];
Object.assign(process.env, { PATH, SCALE, HOME: home, SSH_ASKPASS: `${home}/askpass` });
mkdirSync(`${home}/widgets`);
process.chdir(`${home}/widgets`);
writeFileSync("../askpass", "#!/bin/sh\necho scratch\n", { mode: 0o700 });
sh(`ssh-keygen -q -t ed25519 -a 1 -N scratch -f ../key; mkdir ../reports; echo old > ../reports/2026.csv
  git config --global user.name Test; git config --global user.email test@example.com
  git init -qb main; git remote add origin https://github.com/acme/widgets.git
  printf 'export function total(lines) {\\n  const sum = lines.reduce((a, b) => a + b.price, 0);\\n  return sum;\\n}\\n' > cart.js
  git add .; git commit -qm Start; git update-ref refs/remotes/origin/main main
  sed -i 's|return sum|return Math.round(sum * 100) / 100|' cart.js; git commit -qam 'Round totals to the cent'`);
sayso("init", "--key", "../key");
const scope = "--branch agent/* --path ~/reports --max pull.create=8 --max git.push=20/day --for 10h --yes";
sayso(..."grant interactive git.push pull.create fs.delete".split(" "), ...scope.split(" "));
judge("git push origin agent/fix-totals && gh pr create --base main --fill");
judge("rm ~/reports/2026.csv");
sh("rm ~/reports/2026.csv");
sayso("ask", "Keep the old /v1/cart endpoint?", "--default", "keep it");
judge("terraform destroy -auto-approve -target=module.staging");
judge("git push origin main");
for (const name of ["cart", "tax"]) judge(`git push origin HEAD:fix/${name}`);
sayso("run", "overnight", "--", "sh", "-c", "sed -i s/total/sumOf/ cart.js; sayso ask 'Rename it everywhere?' --default no --parks issue-12");
sh("git checkout -q .");
for (let n = 0; n < Number(BUSY); n++) {
  judge(`gh issue close ${40 + n} --comment 'Fixed by rounding each line before the sum.'`);
  judge(`git push origin HEAD:deps/update-${n}`);
  judge(`git push origin HEAD:agent/issue-${40 + n}`);
}
sayso("approve", "q-4");
writeFileSync("tax.js", "export const RATE = 0.19;\n");
judge("git add -A && git commit -m 'Add the tax rate' && git push origin HEAD:fix/rate");
const pending = json("inbox").questions[0].id;
// Earlier days cannot be acted out, so the chart is given them.
const days = `with recursive days(n) as (select 1 union all select n + 1 from days where n < 13)
  insert into tallies select 'local', unixepoch() / 3600 - 24 * n, 'overnight', n * 7 % 11 + 3, (n * 5 % 13 + 6) * 1370000 from days`;
sh(`python3 -c 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.stdin.read())' ~/.local/state/sayso/ledger.db <<'.'\n${days}\n.`);

const pages = ["", "questions/q-3", "questions/q-2", "undo/a-3", "grants", "grants/new", "activity", "log"];
pages.push("review?q=q-2&q=q-4&q=q-5", "notices/n-3", "notices", "carry-out?q=q-4", "grants/g-1", `questions/${pending}`);
pages.push("login", "enrol", "nowhere");
await withInbox(async ({ page, press, enrol }) => {
  async function save(name, fullPage = true) {
    for (const [device, width, height] of [["phone", Number(PHONE), 844], ["desktop", 900, 844]]) {
      await page.setViewportSize({ width, height });
      for (const colorScheme of ["light", "dark"]) {
        await page.emulateMedia({ colorScheme });
        await page.screenshot({ path: `${folder}/${name}-${device}-${colorScheme}.png`, fullPage });
      }
    }
  }
  await enrol("--yes");
  await save("enrolled");
  for (const path of pages) {
    await page.goto(`/${path}`);
    await save(path.split("?")[0].replace("/", "-") || "inbox");
  }
  await page.goto(`/grants/new?job=billing&capability=payment.send&name=*&folder=${process.cwd()}`);
  await press("Review…");
  await save("grant-review");
  await page.goto("/?kind=git.push");
  await page.getByLabel(/^Select these/).check();
  await save("selected", false);
  await press("Deny selected");
  await page.locator(".toast").waitFor();
  await save("denied", false);
  await press("Stop everything");
  await save("stopped", false);
  await page.goto("/resume");
  await save("resume");
}).finally(() => rmSync(home, { recursive: true }));
