import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { assess } from "../../src/evidence/assess.ts";
import { importDecisionsFile, importRunsFile } from "../../src/importers/import.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { readEvidence } from "../../src/ledger/queries/evidence.ts";
import { airlineData } from "../support/needs.ts";
import { scratch } from "../support/scratch.ts";
import { CONVERSIONS } from "./convert.ts";
import { jsonLines } from "./read.ts";

const data = airlineData();

describe.skipIf(!data)("the airline runs", () => {
  test.each(Object.keys(CONVERSIONS))("give 88 match, 70 riskier and 42 different as %s", async (format) => {
    const runs = readFileSync(join(data, "runs.jsonl"), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const dir = scratch({ "runs.jsonl": jsonLines(CONVERSIONS[format](runs)) });
    const spec = loadConfig(join(data, "shadowgate.yaml")).agents.get("airline");
    const ledger = await Ledger.open(join(dir, "ledger.db"), { create: true });
    const warn = expect.unreachable;
    const { releases } = await importRunsFile(ledger, spec, { file: join(dir, "runs.jsonl"), warn });
    await importDecisionsFile(ledger, spec, { file: join(data, "decisions.jsonl"), source: "people", warn });

    const counts = {};
    for await (const evidence of readEvidence(ledger, { agent: "airline", release: releases[0] })) {
      const { outcome } = assess(spec, evidence, {}, 0);
      counts[outcome] = (counts[outcome] ?? 0) + 1;
    }
    await ledger.close();
    expect(counts).toEqual({ match: 88, riskier: 70, different: 42 });
  });
});
