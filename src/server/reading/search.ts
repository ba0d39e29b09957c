import type { Ledger } from "../../ledger/ledger.ts";
import { type ActionFilter, type ActionKey, keyOf, searchActions } from "../../ledger/queries/actions.ts";
import { now } from "../../ledger/stores/store.ts";
import { readControl } from "../../operations/control.ts";
import { actionView } from "../../operations/views.ts";
import { chooseRelease } from "../../rollout/releases.ts";
import type { ActionPage } from "../schemas/records.ts";

/** Where a page ended: its last action's time, run and number. */
export const CURSOR = /^(-?\d{1,15})_([0-9a-z]+)_(\d{1,6})$/;

export interface Search extends Omit<ActionFilter, "since" | "before"> {
  readonly agent: string;
  readonly since?: string;
  readonly before?: string;
  readonly limit: number;
}

export async function search(ledger: Ledger, { agent, since, before, limit, ...given }: Search): Promise<ActionPage> {
  const filter = {
    ...given,
    release: given.release && chooseRelease(await readControl(ledger, agent), given.release).id,
    since: since === undefined ? undefined : Date.parse(since),
    before: before === undefined ? undefined : keyAt(before),
  };
  return ledger.read(function* () {
    const at = yield* now();
    const found = yield* searchActions(ledger, agent, filter, limit + 1);
    const last = found.length > limit ? found[limit - 1] : undefined;
    const actions = found.slice(0, limit).map((each) => actionView(each, at));
    return { actions, next: last && cursorAt(keyOf(last)) };
  });
}

function cursorAt({ at, run, number }: ActionKey): string {
  return `${at}_${run}_${number}`;
}

function keyAt(cursor: string): ActionKey {
  const [, at, run = "", number] = CURSOR.exec(cursor) ?? [];
  return { at: Number(at), run, number: Number(number) };
}
