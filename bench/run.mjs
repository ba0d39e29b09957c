import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { cpus, tmpdir, totalmem } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { startCluster } from "./support/cluster.mjs";

const SUITES = readdirSync(join(import.meta.dirname, "suites")).map((file) => file.replace(/\.mjs$/, ""));

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { size: { type: "string", default: "1000000" } },
});
const size = Number(values.size);
if (positionals.some((name) => !SUITES.includes(name)) || !(size > 0 && size % 1000 === 0)) {
  console.error(`usage: npm run bench -- [${SUITES.join(" | ")}]… [--size THOUSANDS, such as 100000]`);
  process.exit(2);
}

const dir = mkdtempSync(join(tmpdir(), "shadowgate-bench-"));
let cluster;
const database = async () => (cluster ??= await startCluster({ max_connections: 200 })).database();

console.log(
  `Node ${process.version}, ${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB\n`,
);
console.log("| work | ratio | target | met | medians |\n|---|---|---|---|---|");
try {
  for (const name of positionals.length > 0 ? positionals : SUITES) {
    const { default: suite } = await import(`./suites/${name}.mjs`);
    for (const row of await suite({ dir, database, size })) {
      console.log(
        `| ${row.name} | ${Number(row.ratio.toPrecision(3))} | ${row.target} | ${row.met ? "yes" : "**no**"} | ${row.detail} |`,
      );
    }
  }
} finally {
  cluster?.remove();
  rmSync(dir, { recursive: true, force: true });
}
