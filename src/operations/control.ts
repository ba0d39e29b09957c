import { ShadowgateError } from "../base/errors.ts";
import { agentAccess } from "../ledger/access.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Work } from "../ledger/stores/store.ts";
import { type ControlStream, loadControl } from "../ledger/streams/control.ts";
import type { Control } from "../rollout/control.ts";

/** Changes an agent's authority in one durable transaction, under the lock that live claims take. */
export function changeControl<T>(
  ledger: Ledger,
  agent: string,
  change: (control: ControlStream) => Work<T>,
): Promise<T> {
  return ledger.transact(agentAccess(agent), function* () {
    return yield* change(yield* loadControl(ledger, agent));
  });
}

export function readControl(ledger: Ledger, agent: string): Promise<Control> {
  return ledger.read(function* () {
    return (yield* loadControl(ledger, agent)).state;
  });
}

export function refused(problem: string, help?: string): ShadowgateError {
  return new ShadowgateError("refused", problem, { help });
}
