import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { declarationsOf } from "../contract/declarations.ts";
import { ROOT } from "../support/scratch.ts";

const read = (...paths: string[]) => paths.map((path) => readFileSync(join(ROOT, path), "utf8")).join("\n");

/** The keys that a JSON Schema allows, at any depth. What lies under the key `apart` is left out. */
function keysOf(schema: object, apart?: string) {
  const keys: string[] = [];
  JSON.stringify(schema, (key, value) => {
    if (key === "properties") keys.push(...Object.keys(value));
    return key === apart ? undefined : value;
  });
  return keys;
}

const missingFrom = (text: string, names: string[]) =>
  names.filter((name) => !new RegExp(`\`${name}[\`:<(]|\`{[^\`]* ${name}:`).test(text));

it("every config key is named on the page that is its reference", () => {
  const schema = JSON.parse(read("schema.json"));
  const [general, watch] = [
    keysOf(schema, "watch"),
    keysOf(schema.properties.agents.additionalProperties.properties.watch),
  ];
  expect([general, watch]).toEqual([expect.arrayContaining(["watch", "among"]), expect.arrayContaining(["also"])]);
  expect(missingFrom(read("docs/config.md"), general)).toEqual([]);
  expect(missingFrom(read("docs/watch.md", "docs/watch-fhir.md"), watch)).toEqual([]);
});

it("every export of the package is named", () => {
  const { exported } = declarationsOf(join(ROOT, "dist/index.d.ts"));
  expect(missingFrom(read("docs/gate.md", "docs/kernel.md"), exported)).toEqual([]);
});
