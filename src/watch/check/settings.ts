import type { WatchSpec } from "../../config/watch.ts";
import { type Ignores, ignoring } from "../../findings/intent/contracts.ts";
import { SafeFormatter } from "../../findings/wording/formatter.ts";

/** What checking needs of the config, whatever the system. */
export interface CheckSettings {
  readonly holdMs: number;
  readonly settleMs: number;
  readonly recheckMs: number;
  readonly shared: boolean;
  readonly ignores: Ignores;
  readonly formatter: SafeFormatter;
}

export function settingsOf(spec: WatchSpec): CheckSettings {
  const { holdMs, settleMs, recheckMs, shared, ignore, redact } = spec;
  const formatter = new SafeFormatter(redact, spec.store === "fhir" ? "fhir" : spec.contracts);
  return { holdMs, settleMs, recheckMs, shared, ignores: ignoring(ignore), formatter };
}
