import { amount, counted } from "../base/text.ts";
import type { LimitView } from "./schemas.ts";

/** A limit in words, for `status` and the console. */
export function limitText({ tools, by, total, count = 0, per, when_over }: LimitView): string {
  const most = total === undefined ? counted(count, "call") : `a total of ${amount(total)}`;
  const then = when_over === "deny" ? "blocked" : "asks for approval";
  return `${tools.join(", ")}: ${most} per ${per}${by === undefined ? "" : ` for each ${by}`}, then ${then}`;
}
