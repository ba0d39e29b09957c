import type { AgentSpec } from "../base/spec.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Control } from "../rollout/control.ts";
import { changeControl, refused } from "./control.ts";
import { appendSigned, type Signer } from "./signing.ts";

/** Tools that the config calls reads, and that the gate withholds because they were once something else. */
export function withheldTools(spec: AgentSpec, control: Control): string[] {
  return [...spec.tools.values()]
    .filter(({ name, effect }) => effect === "read" && control.notRead.has(name))
    .map(({ name }) => name);
}

/** Accepts that a tool is a read, so that its body runs in shadow. An owner signs, if the agent has one. */
export function reclassify(ledger: Ledger, spec: AgentSpec, tool: string, signer: Signer): Promise<void> {
  return changeControl(ledger, spec.name, function* (control) {
    const withheld = withheldTools(spec, control.state);
    if (!withheld.includes(tool)) {
      const help =
        withheld.length > 0 ? `withheld: ${withheld.join(", ")}` : "give it `effect: read` in the config first";
      throw refused(`\`${tool}\` is not a read that is being withheld`, help);
    }
    yield* appendSigned(ledger, control, { type: "reclassified", tool }, signer);
  });
}
