import type { TrafficTap } from "../relay/connection.ts";
import { overridesOf } from "../relay/request-line.ts";
import type { ServiceProtocol } from "../systems/system.ts";
import { Checker } from "./checker.ts";

const READS = new Set(["GET", "HEAD", "OPTIONS", "TRACE"]);

/** Passes every request that may be a write from the relay to the checker. */
export function tapOf(checker: Checker, protocol: ServiceProtocol): TrafficTap {
  return {
    request(head) {
      const overrides = overridesOf(head);
      // A service may heed an override or not, so a request is a read only if it is one either way.
      const isRead = [head.method, ...overrides].every((one) => READS.has(one) || protocol.isRead(one, head.target));
      return isRead ? undefined : checker.begin({ ...head, method: overrides[0] ?? head.method });
    },
    unreadable(raw) {
      // Only what is plainly a request line is recorded. Other bytes could be the middle of a secret.
      const text = raw.toString("latin1", 0, 2_000);
      const [, method = "?", target = ""] = /^([A-Z]{3,16}) (\S+) [^\r\n]*HTTP\//.exec(text) ?? [];
      const key = /\r\nidempotency-key:[^\r\n]*/i.exec(text)?.[0] ?? "";
      return checker.begin({ text: `${key}\r\n\r\n`, method, target, status: 0 });
    },
  };
}
