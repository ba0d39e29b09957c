import { setTimeout as sleep } from "node:timers/promises";
import { readReleaseState } from "../../assessments/gather.ts";
import { updateAssessments } from "../../assessments/update.ts";
import { ShadowgateError } from "../../base/errors.ts";
import type { AgentSpec } from "../../base/spec.ts";
import type { Ledger } from "../../ledger/ledger.ts";

/** The longest that a request waits for runs to be assessed. */
const WAIT_MS = 2_000;

/**
 * Gives a release's id once its assessments are up to date. Its first reading, or one after a large import or an edit to
 * the config, can outlast any client's patience, so the request is refused and the work goes on.
 */
export async function assessed(ledger: Ledger, spec: AgentSpec, wanted: string | undefined): Promise<string> {
  const state = await readReleaseState(ledger, spec, wanted);
  const update = updateAssessments(ledger, state).then(() => true);
  if (await Promise.race([update, sleep(WAIT_MS, undefined, { ref: false })])) return state.release;
  throw new ShadowgateError("in_progress", "the release's runs are still being assessed: ask again soon");
}
