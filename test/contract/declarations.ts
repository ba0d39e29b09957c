import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";

interface Module {
  /** A name that is declared here, to its text. */
  declared: Map<string, string>;
  /** A name that comes from another file of the package, to that file. */
  borrowed: Map<string, string>;
  exported: string[];
}

/** Reads a `.d.ts` as `tsc` lays it out: each top-level statement starts in the first column. */
function read(file: string): Module {
  const module: Module = { declared: new Map(), borrowed: new Map(), exported: [] };
  const text = readFileSync(file, "utf8").replace(/^ *\/\*\*[^]*?\*\/\n/gm, "");
  for (const statement of text.trim().split(/\n(?=[a-z])/)) {
    const [, list, from] = /^(?:import|export)(?: type)? \{(.*?)\}(?: from "(.*)")?;/s.exec(statement) ?? [];
    const [, declared] =
      /^(?:export )?(?:declare )?(?:class|interface|type|function|const) (\w+)/.exec(statement) ?? [];
    const names = declared ? [declared] : (list?.replace(/\btype /g, "").match(/\w+/g) ?? []);
    if (declared)
      module.declared.set(
        declared,
        `${module.declared.get(declared) ?? ""}${statement.replace(/^(export )?(declare )?/, "")}\n`,
      );
    if (from?.startsWith("."))
      for (const name of names) module.borrowed.set(name, join(dirname(file), from.replace(/\.[jt]s$/, ".d.ts")));
    if (statement.startsWith("export")) module.exported.push(...names);
  }
  return module;
}

/** What an entry point exports, and the declaration of everything that those refer to, wherever it is kept. */
export function declarationsOf(entry: string) {
  const found = new Set<string>();
  function visit(file: string, name: string) {
    const { declared, borrowed } = read(file);
    const text = declared.get(name);
    if (borrowed.has(name)) visit(borrowed.get(name)!, name);
    if (text === undefined || found.has(text)) return;
    found.add(text);
    for (const word of new Set(text.match(/\b[A-Z]\w+/g))) visit(file, word);
  }
  const exported = read(entry).exported.sort();
  for (const name of exported) visit(entry, name);
  return { exported, declarations: [...found].sort() };
}
