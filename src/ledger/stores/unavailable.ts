import { messageOf, ShadowgateError } from "../../base/errors.ts";

export function unavailable(location: string, cause: unknown): ShadowgateError {
  return new ShadowgateError("ledger_unavailable", `the ledger ${location} cannot be used: ${messageOf(cause)}`, {
    cause,
  });
}
