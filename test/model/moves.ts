// Random sequences of what a scripted model, its queue, its tools and the people around it may do.
import fc from "fast-check";
import { type Context, type Intent, WRITES } from "./shop.ts";

export const RELEASES = ["first prompt", "edited prompt"];

export interface Step extends Intent {
  /** Some providers give each call its own id, some give all of them one, and some give none. */
  id: "own" | "reused" | "missing";
  /** To stall is to crash, unless a later move wakes the process. */
  ending: "works" | "refuses" | "times out" | "stalls";
  /** The model makes the call again at once. */
  retry?: { spelling: number; isReworded: boolean; hasNewId: boolean };
  /** What happens just before the call. */
  before?: "kill" | "demote" | "stall" | "outage";
}

export interface Delivery {
  case: string;
  /** The least percent whose slice holds the case. */
  slice: number;
  release: string;
  turn?: number;
  context: Context;
  steps: Step[];
  /** Deliveries with different numbers give their calls different ids. */
  ids: number;
  fate: "returns" | "throws" | "stalls";
  /** The agent's code does not catch what its tools throw. */
  letsErrorsOut: boolean;
  observe: boolean;
  isAfterRestart: boolean;
}

/** Counts back from the newest of a list. Unless it is of any, it passes over those on which little can happen. */
export interface Choice {
  back: number;
  isAny: boolean;
}

/** Shrinks towards the usual value. */
const mostly = <T>(odds: number, usual: T, ...others: T[]) =>
  fc.constantFrom(...Array<T>(odds * others.length).fill(usual), ...others);
const oneIn = (times: number) => mostly(times - 1, false, true);
const sometimes = <T>(times: number, arbitrary: fc.Arbitrary<T>) =>
  fc.tuple(oneIn(times), arbitrary).map(([isThere, value]) => (isThere ? value : undefined));
const record = <T>(fields: { [Key in keyof T]: fc.Arbitrary<T[Key]> }) => fc.record(fields, { noNullPrototype: true });

const release = mostly(7, RELEASES[0], RELEASES[1]);
const spelling = fc.nat(15);
const context = record({ rate: fc.constantFrom(1, 2), tier: mostly(2, "regular", "new") });
const ending = mostly<Step["ending"]>(2, "works", "refuses", "times out", "stalls");
const fate = mostly<Delivery["fate"]>(6, "returns", "throws", "stalls");
const turn = fc.constantFrom(1, 2, 3, undefined);
const tools = mostly(4, WRITES, WRITES.slice(1), WRITES.slice(0, 2), []);
const choice = record<Choice>({ back: fc.constantFrom(0, 0, 0, 1, 1, 2, 4), isAny: oneIn(4) });

const often = ["refund", "refund", "refund", "note", "note", "ship", "credit", "message"];
const step = record<Step>({
  tool: fc.constantFrom(...often, ...often, "look_up", "escalate", "escalate", "unlisted"),
  thing: fc.nat(1),
  size: fc.nat(2),
  isReworded: oneIn(4),
  spelling,
  flaw: mostly<Step["flaw"]>(8, undefined, "no target", "too much", "no amount"),
  id: fc.constantFrom("own", "own", "reused", "missing"),
  ending,
  retry: sometimes(4, record({ spelling, isReworded: oneIn(3), hasNewId: fc.boolean() })),
  before: mostly<Step["before"]>(25, undefined, "kill", "demote", "stall", "outage"),
});

const script = { turn, context, fate, steps: fc.array(step, { maxLength: 4 }), letsErrorsOut: oneIn(6) };
/** How a delivery differs from the one that it repeats. */
const changes = {
  ending,
  fate,
  respelling: spelling,
  isReworded: oneIn(8),
  hasFreshIds: fc.boolean(),
  isAfterRestart: oneIn(4),
  context: sometimes(2, context),
  release: sometimes(8, fc.constantFrom(...RELEASES)),
  turn: sometimes(8, fc.constantFrom(1, 2, 3)),
};

const move = (verb: string, weight: number, fields = {}) => ({
  weight,
  arbitrary: record({ verb: fc.constant(verb), ...fields }),
});

export const sequences = record({
  /** Whether the tools' schemas add a value that is computed afresh for each call. */
  hasComputedArgument: fc.boolean(),
  moves: fc.array(
    fc.oneof(
      move("new case", 14, { ...script, release, slice: fc.constantFrom(25, 50, 100), observe: oneIn(15) }),
      move("go on with a case", 12, { ...script, choice }),
      move("redeliver", 16, { choice, ...changes }),
      move("answer", 3, { choice, isApproved: fc.boolean() }),
      move("answer and redeliver", 14, { choice, isApproved: mostly(3, true, false), ...changes }),
      move("wake", 4, { choice }),
      move("resolve", 3, { choice, state: fc.constantFrom("succeeded", "failed") }),
      move("erase", 1, { choice }),
      move("erase and redeliver", 2, { choice, ...changes, release: fc.constantFrom(...RELEASES) }),
      move("route", 2, { choice }),
      move("call outside a run", 1),
      move("wait an hour", 3),
      move("go back to full authority", 8),
      move("promote", 3, { release: fc.constantFrom(...RELEASES), percent: fc.constantFrom(50, 100), tools }),
      move("promote without the owner", 1, { release }),
      move("demote", 1, { percent: fc.constantFrom(0, 25) }),
      move("edit", 2, { safeguards: fc.nat(1), liveTools: tools }),
      move("kill", 1),
      move("resume", 2, { isSigned: fc.boolean() }),
    ),
    { maxLength: 80, size: "max" },
  ),
});
