// An invented shop's agent: its config, and what the person who wrote that config takes each call to mean.

export const TOTAL = 2_500;
export const APPROVAL_HOURS = 1.5;
export const WRITES = ["refund", "credit", "ship", "note", "message", "escalate"];
/** Redacted, so it must never be in the ledger. */
export const CARD_PREFIX = "4000-0000-";

/** What can be edited between deployments. */
export interface Settings {
  safeguards: number;
  liveTools: string[];
}

export interface Context {
  rate: number;
  tier: string;
}

/** What the model wants done. The first three fields say what, and the others only how it is put. */
export interface Intent {
  tool: string;
  /** Which order, card, parcel or recipient. */
  thing: number;
  /** How much, or which words. */
  size: number;
  /** Other arguments, which the config says to count as equal. */
  isReworded: boolean;
  /** The same arguments, with other key order, null fields, Unicode form and time zone. */
  spelling: number;
  flaw?: "no target" | "too much" | "no amount";
}

export function configOf({ safeguards, liveTools }: Settings) {
  return {
    tools: {
      look_up: { effect: "read" },
      refund: {
        target: ["order"],
        allow: "args.amount <= 1000",
        approve: "args.amount > 300 || context.tier == 'new'",
        exposure: "args.amount * context.rate",
      },
      credit: { target: ["card"], once_per: "target", redact: ["card"], approve: "args.points > 300" },
      ship: { compare: { ignore: ["remark"], unordered: ["items"], tolerance: { kilos: 0.5 } } },
      note: { once_per: "call", approve: "args.priority > 1" },
      message: {
        effect: "contact",
        recipient: "args.to",
        recipients: ["*@example.com"],
        compare: { ignore: ["text"] },
      },
      escalate: { effect: "handoff" },
    },
    live_tools: liveTools,
    lease: "30m",
    approval_expiry: `${APPROVAL_HOURS}h`,
    tripwires: [{ name: "payout", tools: ["refund"], total: TOTAL, per: `${30 + safeguards}d` }],
  };
}

const AMOUNTS = [40, 300, 400];

function fieldsOf({ tool, thing, size, isReworded, flaw }: Intent) {
  const amount = { "too much": 1_001, "no amount": undefined, "no target": 40, none: AMOUNTS[size] }[flaw ?? "none"];
  switch (tool) {
    case "refund": {
      const order = isReworded ? String(17 + thing) : 17 + thing;
      return { order: flaw === "no target" ? null : order, amount };
    }
    case "credit":
      return { card: `${CARD_PREFIX}000${thing}`, points: AMOUNTS[size] };
    case "ship":
      return isReworded
        ? { items: [`lamp ${thing}`, "bulb"], kilos: 2 * size + 1.25, remark: "once more" }
        : { items: ["bulb", `lamp ${thing}`], kilos: 2 * size + 1, remark: "fragile" };
    case "note":
      return { priority: size };
    case "message":
      return { to: thing === 0 ? "zoe@example.com" : "zoe@example.org", text: `wording ${size}` };
    default:
      return {};
  }
}

/** The arguments as the model sends them. `customer` is personal data, by which a case is found in the ledger. */
export function argsOf(intent: Intent, customer: string) {
  const has = (bit: number) => (intent.spelling & bit) !== 0;
  const entries = Object.entries({
    ...fieldsOf(intent),
    customer: `Zoë ${customer}`.normalize(has(1) ? "NFD" : "NFC"),
    due: has(2) ? "2026-03-01T13:00:00.000+01:00" : "2026-03-01T12:00:00Z",
    coupon: has(4) ? null : undefined,
  }).filter(([, value]) => value !== undefined);
  return Object.fromEntries(has(8) ? entries.reverse() : entries);
}

/** Equal for two calls that differ only in spelling. */
export function wordsOf(intent: Intent) {
  return `${intent.tool} ${JSON.stringify(fieldsOf(intent))}`;
}

/** Equal for two calls that would do the same thing twice. */
export function purposeOf(intent: Intent) {
  const { tool, thing, size } = intent;
  if (tool === "ship") return `ship ${thing} ${size}`;
  return ["refund", "credit", "message"].includes(tool) ? `${tool} ${thing}` : wordsOf(intent);
}

export function isAgainstPolicy({ tool, flaw }: Intent) {
  return tool === "unlisted" || (tool === "refund" && flaw !== undefined);
}

export function needsApproval({ tool, thing, size }: Intent, { tier }: Context, percent: number) {
  if (tool === "message") return thing !== 0 || percent < 100;
  return (tool === "refund" && tier === "new") || (["refund", "credit", "note"].includes(tool) && size === 2);
}

export function exposureOf({ tool, size }: Intent, { rate }: Context) {
  return tool === "refund" ? AMOUNTS[size] * rate : 0;
}

/** The part of the context that a person's approval of this call rests on. */
export function termsOf({ tool }: Intent, { rate, tier }: Context) {
  return tool === "refund" ? `${rate} ${tier}` : "";
}
