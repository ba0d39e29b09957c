import { groupBy } from "../../base/group.ts";
import type { Ignores } from "../../findings/contracts.ts";
import {
  type Author,
  type Change,
  type Expected,
  type Gap,
  type Lookup,
  type Mark,
  recordKey,
} from "../../findings/facts.ts";
import { contentOf } from "../../findings/fhir/resource.ts";
import { gently } from "../look-up.ts";
import { type Reading, type System, spanAmong } from "../system.ts";
import { type FhirClient, Overflow, Refusal, WIDTH } from "./client.ts";
import { AUDIT, type Feed, HISTORY, type Notice } from "./feeds.ts";
import { authorOf, versionsOf } from "./versions.ts";
import { hadSeen, type Watermark, watermarkOf } from "./watermark.ts";

const PAGE = 200;
/** Each reading goes back this far before the last, for items that reach a feed out of order. */
const OVERLAP_MS = 2_000;
/** How long an audit event is waited for, by the server's clock. */
const AUDIT_PATIENCE_MS = 30_000;
const NO_FEED =
  "neither the server's history nor its audit events have shown a write, so side writes cannot be ruled out";

export interface FhirOptions {
  readonly client: FhirClient;
  readonly actor?: string;
  readonly ignores: Ignores;
}

/**
 * A FHIR server. What changed comes from its history, or else from its audit events, and who changed it from the audit
 * events. A feed is trusted only once it has shown something, and only for records on which a direct read agrees.
 */
export class FhirSystem implements System {
  readonly audited: boolean;
  readonly width = WIDTH;
  readonly #options: FhirOptions;
  #feed: Feed | undefined;
  #looks: Watermark[] = [];
  /** The first look since the last rest, and the last that has been read up to. */
  #first: Watermark | undefined;
  #readTo: Watermark | undefined;
  /** The time of each item and each version that has been reported. */
  readonly #known = new Map<string, number>();
  /** Versions that direct reads have found since the last reading. */
  #found: Notice[] = [];
  /** Changes whose audit event has not come yet. They are told of it when it does. */
  #unattributed: { readonly notice: Notice; readonly change: { by?: Author } }[] = [];

  constructor(options: FhirOptions) {
    this.#options = options;
    this.audited = options.actor !== undefined;
  }

  /** The feed that works, if one has been seen to. */
  async probe(): Promise<string | undefined> {
    await this.#watermark(0);
    return this.#feed?.name;
  }

  async pin(mark: Mark): Promise<void> {
    const look = await this.#watermark(mark);
    this.#looks.push(look);
    this.#first ??= look;
  }

  cut(mark: Mark): Promise<void> {
    return this.pin(mark);
  }

  async read(mark: Mark): Promise<Reading> {
    const looks = this.#looks.filter((look) => look.mark <= mark);
    const [first, last, cut] = [this.#first, this.#readTo ?? this.#first, looks.at(-1)];
    const found = this.#found.splice(0);
    if (!this.#feed || !first || !last || !cut) return { changes: [], gaps: [{ from: -1, to: mark, reason: NO_FEED }] };
    const since = last.newest === undefined ? undefined : last.newest - OVERLAP_MS;
    const notices = await this.#list(this.#feed, since).catch((error: unknown) => {
      // Any other failure is made good by the next reading, which starts where this one did.
      if (error instanceof Overflow) this.#readTo = cut;
      throw error;
    });
    const fresh = notices.filter(
      (one) => !this.#known.has(one.key) && this.#counts(one) && hadSeen(cut, one) !== false && !hadSeen(first, one),
    );
    const changes = await this.#changesOf(fresh, looks, cut);
    await this.#attribute(this.#feed === AUDIT ? notices : undefined, cut);

    const missed = found.filter(
      (one) => one.at > (since ?? 0) && one.at > (first.newest ?? 0) && !this.#known.has(versionKey(one)),
    );
    const gaps = missed.map((one): Gap => {
      const reason = `\`${recordKey(one)}\` has a version that the server's ${this.#feed?.name} did not show in time`;
      return { from: mark - 1, to: mark, record: recordKey(one), reason };
    });
    this.#forget(cut, since);
    return { changes, gaps };
  }

  /** Reading by id comes first, since it never lags. A search can only add to what it finds. */
  async find({ table, change, id: named, search }: Expected, again?: string): Promise<Lookup> {
    const { client } = this.#options;
    const id = again ?? named;
    const resources = id === undefined ? [] : [await client.read(`${table}/${id}`)];
    if (search !== undefined && again === undefined && (id === undefined || change === "upsert")) {
      // A search that fails finds nothing, and finding nothing by a search proves nothing.
      resources.push(...(await client.search(`${table}?${search}`).catch(() => [])));
    }
    const held = resources.flatMap((resource) => {
      const [notice] = resource?.resourceType === table ? HISTORY.noticesIn({ resource }) : [];
      if (!notice || !resource) return [];
      if (this.#first) this.#found.push(notice);
      return { table, id: notice.id, record: contentOf(resource, client.base) };
    });
    return { held: [...new Map(held.map((one) => [one.id, one])).values()], complete: id !== undefined };
  }

  rest(): void {
    [this.#looks, this.#first, this.#readTo, this.#found, this.#unattributed] = [[], undefined, undefined, [], []];
    this.#known.clear();
  }

  close(): Promise<void> {
    return Promise.resolve();
  }

  /** Until one feed has shown an item, both are tried. A feed that is not offered is as good as empty. */
  async #watermark(mark: Mark): Promise<Watermark> {
    const { client } = this.#options;
    if (this.#feed) return watermarkOf(client, this.#feed, mark);
    let empty: Watermark | undefined;
    let forbidden: Refusal | undefined;
    for (const feed of [HISTORY, AUDIT]) {
      const look = await watermarkOf(client, feed, mark).catch((error: unknown) => {
        if (!(error instanceof Refusal) || ![400, 403, 404, 405, 501].includes(error.status)) throw error;
        if (error.status === 403) forbidden = error;
      });
      if (look?.newest !== undefined) {
        this.#feed = feed;
        return look;
      }
      empty ??= look ?? undefined;
    }
    if (!empty && forbidden) throw forbidden;
    return empty ?? { mark, keys: new Set(), isCrowded: false, now: Number.NaN };
  }

  /** Oldest first. An item may come twice when the pages shift under new writes. */
  async #list(feed: Feed, since: number | undefined): Promise<Notice[]> {
    const notices = new Map<string, Notice>();
    for await (const entry of this.#options.client.entries(feed.query(PAGE, since))) {
      for (const notice of feed.noticesIn(entry)) notices.set(notice.key, notice);
    }
    return [...notices.values()].reverse();
  }

  #counts({ table }: Notice): boolean {
    return table !== "AuditEvent" && !this.#options.ignores(table);
  }

  async #changesOf(notices: readonly Notice[], looks: readonly Watermark[], cut: Watermark): Promise<Change[]> {
    const { client, actor } = this.#options;
    const versions = await gently(
      notices,
      async (notice) => ({ notice, ...(await versionsOf(client, notice)) }),
      WIDTH,
    );
    return versions.flatMap(({ notice, version, before, after }) => {
      const written = { ...notice, version };
      const isRepeat = after !== undefined && this.#known.has(versionKey(written));
      for (const key of [notice.key, versionKey(written)]) this.#known.set(key, notice.at || (cut.newest ?? 0));
      if (isRepeat) return [];
      const change = {
        table: notice.table,
        id: notice.id,
        ...spanAmong(looks, (look) => hadSeen(look, notice)),
        before: before && contentOf(before, client.base),
        after: after && contentOf(after, client.base),
        by: actor === undefined ? undefined : ("unclear" as Author),
      };
      if (actor !== undefined) this.#unattributed.push({ notice, change });
      return change;
    });
  }

  /** Audit events that cannot be read leave changes unclear, which is doubt only for those that no write explains. */
  async #attribute(listed: readonly Notice[] | undefined, cut: Watermark): Promise<void> {
    const { actor } = this.#options;
    if (actor === undefined || this.#unattributed.length === 0) return;
    const oldest = this.#unattributed.reduce(
      (least, { notice }) => Math.min(least, notice.at || least),
      cut.newest ?? 0,
    );
    const events = groupBy(listed ?? (await this.#list(AUDIT, oldest - OVERLAP_MS).catch(() => [])), recordKey);
    for (const { notice, change } of this.#unattributed) {
      change.by = authorOf(notice, notice.actors ? [notice] : (events.get(recordKey(notice)) ?? []), actor);
    }
    const isAwaited = (at: number): boolean => at > (cut.newest ?? 0) - AUDIT_PATIENCE_MS;
    this.#unattributed = this.#unattributed.filter(
      ({ notice, change }) => change.by === "unclear" && isAwaited(notice.at),
    );
  }

  #forget(cut: Watermark, since: number | undefined): void {
    this.#readTo = cut;
    if (since === undefined) return;
    // A second more, because `_since` is rounded down.
    for (const [key, at] of this.#known) if (at < since - 1_000) this.#known.delete(key);
    const passed = this.#looks.findLastIndex(({ newest = 0 }) => newest < since - 1_000);
    this.#looks.splice(0, Math.max(0, passed));
  }
}

function versionKey({ table, id, version }: Notice): string {
  return `${table}/${id}/_history/${version}`;
}
