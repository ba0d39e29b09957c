import { sha256 } from "../../base/digest.ts";
import { isList, type Json, kindOf } from "../../base/json.ts";
import type { Limit } from "../../base/spec.ts";
import { spellingOf, withNumbers } from "../../base/spelling.ts";
import { keyedDigest } from "../../identity/redaction.ts";
import { type Denial, deny, type Permission } from "../../policy/evaluate.ts";
import { type Charge, excessOver, type MeterPeriod, nextCharge } from "../../rollout/limits.ts";
import type { CallSubject } from "./call.ts";

/** What an agent's limits say of one call. */
export interface LimitCheck {
  /** What to record, if the call goes ahead. */
  readonly charges?: readonly Charge[];
  /** The limits that it would exceed, and that a person may let it. */
  readonly over: readonly { readonly name: string; readonly reason: string }[];
}

/** The call cannot be decided until these have been read. */
export interface Unloaded {
  readonly unloaded: readonly MeterPeriod[];
}

const WITHIN: LimitCheck = { over: [] };

export function limitsOn({ limits }: CallSubject["spec"], tool: string): Limit[] {
  return limits.filter(({ tools }) => tools.includes(tool));
}

export function checkLimits(subject: CallSubject, permission: Permission): LimitCheck | Denial | Unloaded {
  const { spec, call, scope, run, meters, now } = subject;
  const limits = limitsOn(spec, call.tool);
  if (limits.length === 0) return WITHIN;
  if (!meters) throw new Error("a call under a limit was decided without the meters");

  const metered: { limit: Limit; own: string; all: string[] }[] = [];
  for (const limit of limits) {
    const { value: given, error } = limit.by?.evaluate({ ...scope, facts: permission.facts ?? {} }, run.history) ?? {};
    const value = loosely(given ?? null);
    // Calls with no customer would otherwise all be one customer's, or each have a limit to itself.
    if (limit.by && (value === null || value === "")) {
      const found = error ?? `it is ${value === "" ? "empty" : kindOf(value)}`;
      return deny("expression_failed", `\`by\` of limit \`${limit.name}\` has no value: ${found}`, limit.name);
    }
    const [own] = metersOf(subject, limit, call.tool, value);
    metered.push({ limit, own, all: limit.tools.flatMap((tool) => metersOf(subject, limit, tool, value)) });
  }
  const periods = metered.flatMap(({ limit: { per }, all }) => all.map((meter) => ({ meter, per })));
  const unloaded = periods.filter((period) => !meters.read(period));
  if (unloaded.length > 0) return { unloaded };

  const { exposure = 0 } = permission;
  const exceeded = metered.flatMap(({ limit, all }) => {
    const reason = excessOver(limit, meters, all, exposure);
    return reason === undefined ? [] : [{ ...limit, reason }];
  });
  const refusing = exceeded.find(({ whenOver }) => whenOver === "deny");
  if (refusing) return deny("over_limit", refusing.reason, refusing.name);
  const charges = [...new Set(metered.map(({ own }) => own))].map((meter) => nextCharge(meters, meter, exposure, now));
  return { charges, over: exceeded };
}

/** A model may spell one customer in several ways, and counting two customers as one errs on the safe side. */
function loosely(value: Json): Json {
  if (typeof value === "string")
    return value
      .normalize("NFKC")
      .replaceAll(/\p{Cf}/gu, "")
      .trim()
      .toLowerCase();
  if (!isList(value)) return value;
  const items = value.map(loosely);
  return items.length > 1 ? items : (items[0] ?? null);
}

/**
 * The meter that a tool's actions are charged to, and any that they were charged to before the agent had a redaction
 * key. A limit's name, size and period are no part of it, so editing those forgets nothing. Live actions share their
 * meters, and in shadow each release has its own.
 */
function metersOf(subject: CallSubject, { by }: Limit, tool: string, value: Json): [string, ...string[]] {
  const { spec, run, release, limitsPerRun, redactionKey } = subject;
  const owner = run.mode === "live" ? "live" : limitsPerRun ? run.id : release;
  const text = spellingOf([spec.name, owner, tool, by?.normalForm ?? "", withNumbers(value)]);
  const plain = sha256(text).slice(0, 32);
  return redactionKey === undefined ? [plain] : [keyedDigest(redactionKey, text).slice(0, 32), plain];
}
