import { short } from "../../base/digest.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import type { SignOffView } from "../../operations/schemas.ts";
import { type SideBySide, sideBySide } from "../../trials/side-by-side.ts";
import { sideBySideLines } from "../terminal/trials.ts";
import { type DemoExample, editPolicy, loadExample } from "./folder.ts";
import { appointOwner, type LiveTotals, review, serve, servedLines, signOff } from "./live.ts";
import { type Shadowed, shadow, shadowLines } from "./shadow.ts";
import { inventTickets } from "./tickets.ts";

/** The ways in which the story can go wrong. At most one is set. */
export interface Twists {
  readonly typo?: boolean;
  readonly badChange?: boolean;
  readonly promptEdit?: boolean;
}

/** It is printed as JSON just as it is. */
export interface Story {
  readonly report: string;
  readonly shadow: Shadowed;
  readonly side_by_side?: SideBySide;
  readonly sign_offs?: readonly SignOffView[];
  readonly canary?: LiveTotals;
  readonly bad_change?: LiveTotals;
  readonly prompt_edit?: LiveTotals;
}

type Narrate = (heading: string, lines: readonly string[]) => void;

/** The live ticket on which the model is made to fail, so that there is a hand-back to look at. */
const OUTAGE_AT = 4;

/** Takes the example from shadow to a second ramp step, as far as the evidence allows. */
export async function tell(dir: string, ledger: Ledger, twists: Twists, narrate: Narrate): Promise<Story> {
  const example = await loadExample(dir, ledger);
  const { shadowed, report } = await shadow(example);
  narrate("Shadow: the agent proposes, and people decide", shadowLines(shadowed));
  if (twists.typo) return withTypo(example, narrate);
  if (shadowed.check.result === "HOLD") return { report, shadow: shadowed };

  const story = { report, shadow: shadowed, ...(await goLive(example, narrate)) };
  if (twists.badChange) return { ...story, bad_change: await withBadModel(example, narrate) };
  if (twists.promptEdit) return { ...story, prompt_edit: await withNewPrompt(example, narrate) };
  return story;
}

async function goLive(example: DemoExample, narrate: Narrate): Promise<Pick<Story, "sign_offs" | "canary">> {
  await appointOwner(example);
  const { signed, forecasts } = await signOff(example);
  narrate("Sign-off", [
    `${signed.owner} signed ${signed.tools.join(", ")} for ${signed.percent}% of cases.`,
    ...forecasts,
  ]);

  const tickets = inventTickets(example.dir, 2_000);
  const canary = await serve(example, tickets, OUTAGE_AT);
  narrate(`Canary at ${signed.percent}%, with one staged outage of the model`, servedLines(canary));
  if (canary.killed) return { sign_offs: [signed], canary };

  const { runs, fine } = await review(example, tickets);
  const { signed: next } = await signOff(example);
  narrate("Ramp", [
    `A scripted reviewer agreed with ${fine} of ${runs} live runs, drawn at random.`,
    `${next.owner} signed for ${next.percent}%. The step after that needs evidence of its own.`,
  ]);
  return { sign_offs: [signed, next], canary };
}

async function withTypo(example: DemoExample, narrate: Narrate): Promise<Story> {
  const mistyped = await editPolicy(example, (policy) => policy.replace("$500,", "$5000,"));
  const { shadowed, report } = await shadow(mistyped);
  const beside = await sideBySide(example.ledger, mistyped.spec, example.agent.release, shadowed.release);
  narrate('A typo in the prompt: "$5000" for "$500"', [...shadowLines(shadowed), "", ...sideBySideLines(beside)]);
  return { report, shadow: shadowed, side_by_side: beside };
}

async function withBadModel(example: DemoExample, narrate: Narrate): Promise<LiveTotals> {
  process.env.SHADOWGATE_MODEL_GOES_BAD = "1";
  const served = await serve(example, inventTickets(example.dir, 3_000));
  narrate("A bad change: the model starts to refund everything, under the same release", servedLines(served));
  return served;
}

async function withNewPrompt(example: DemoExample, narrate: Narrate): Promise<LiveTotals> {
  const edited = await editPolicy(example, (policy) => `${policy}\nThank the customer for writing.\n`);
  const served = await serve(edited, inventTickets(example.dir, 3_000));
  narrate("One sentence is added to the prompt", [
    `That makes release ${short(served.release)}, which nobody has signed. Its stage is ${served.stage}.`,
    ...servedLines(served),
  ]);
  return served;
}
