import type { WatchSpec } from "../config/watch.ts";
import { type Ignores, ignoring } from "../findings/contracts.ts";
import { Wording } from "../findings/wording.ts";

/** What checking needs of the config, whatever the system. */
export interface CheckSettings {
  readonly holdMs: number;
  readonly settleMs: number;
  readonly recheckMs: number;
  readonly shared: boolean;
  readonly ignores: Ignores;
  readonly wording: Wording;
}

export function settingsOf(spec: WatchSpec): CheckSettings {
  const { holdMs, settleMs, recheckMs, shared, ignore, redact } = spec;
  const wording = new Wording(redact, spec.store === "fhir" ? "fhir" : spec.contracts);
  return { holdMs, settleMs, recheckMs, shared, ignores: ignoring(ignore), wording };
}
