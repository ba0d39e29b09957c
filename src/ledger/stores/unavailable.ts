import { messageOf, ShadowgateError } from "../../base/errors.ts";

/** A failure that may pass by itself, such as a lost connection or a full disk. A wrong password is not one. */
export class Outage extends ShadowgateError {}

export function unavailable(location: string, cause: unknown, mayPass: boolean): ShadowgateError {
  const problem = `the ledger ${location} cannot be used: ${messageOf(cause)}`;
  return new (mayPass ? Outage : ShadowgateError)("ledger_unavailable", problem, { cause });
}
