import type { Tone } from "../src/base/html/tones.ts";
import { percent } from "../src/base/text.ts";
import type { Mode, Ruling } from "../src/base/words.ts";
import type { ActionView } from "../src/operations/schemas.ts";
import type { ServedStatus } from "../src/server/schemas/records.ts";

export const RULING_WORDS: Readonly<Record<Mode, Readonly<Record<Ruling, string>>>> = {
  shadow: { agent_right: "Agent right", person_right: "Person right", both_fine: "Both fine" },
  live: { agent_right: "Agent right", person_right: "A person would differ", both_fine: "Either is fine" },
};

export interface BadgeText {
  readonly word: string;
  readonly tone: Tone;
}

/** What says most of an action: how its undo or the real thing ended, or else its verdict. */
export function actionBadge({ effect, verdict, state, approval, undo }: ActionView): BadgeText {
  if (undo === "succeeded") return { word: "undone", tone: "quiet" };
  if (undo === "running" || undo === "unknown") return { word: `undo ${undo}`, tone: "warn" };
  if (verdict === "blocked") return { word: verdict, tone: "bad" };
  if (verdict === "simulated") return { word: verdict, tone: "quiet" };
  if (effect === "read" && state === "succeeded") return { word: "read", tone: "quiet" };
  if (approval && approval.status !== "waiting")
    return { word: approval.status === "used" ? "approved" : approval.status, tone: "quiet" };
  const tones = { succeeded: "good", running: "info", failed: "warn", unknown: "warn", pending: "warn" } as const;
  return { word: state ?? verdict, tone: tones[state ?? "pending"] };
}

export function stageBadge({ killed, stage, percent: signed, also_signed }: ServedStatus): BadgeText {
  if (killed) return { word: "Killed", tone: "bad" };
  if (stage === "canary") return { word: `Canary at ${signed}%`, tone: "info" };
  if (stage === "live") return { word: "Live", tone: "good" };
  // "Shadow" alone would say that the agent does nothing real.
  if (stage === "shadow" && also_signed.length > 0) return { word: "Shadow, beside a signed release", tone: "info" };
  return { word: stage === "off" ? "Off" : "Shadow", tone: "quiet" };
}

/** As `short` in base/digest.ts, which a browser cannot load. */
export function shortId(release: string): string {
  return release.slice(0, 12);
}

export function share(value: number | null): string {
  return value === null ? "–" : percent(value);
}

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;

/** "3 minutes ago", "in 2 hours". */
export function fromNow(time: string): string {
  const ms = Date.parse(time) - Date.now();
  const [unit, size] = UNITS.find(([, each]) => Math.abs(ms) >= each) ?? [];
  if (unit === undefined) return ms > 5_000 ? "in under a minute" : "just now";
  return new Intl.RelativeTimeFormat("en").format(Math.trunc(ms / size), unit);
}

export function clock(time: string): string {
  return new Date(time).toLocaleString(undefined, {
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
  });
}

/** Spells out characters that show nothing or reorder their neighbours, so that what is read is what would be sent. */
export function visible(text: string): string {
  return text.replace(
    /(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}
