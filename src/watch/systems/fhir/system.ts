import { mapConcurrently } from "../../../base/concurrently.ts";
import { groupBy } from "../../../base/group.ts";
import type { Ignores } from "../../../findings/intent/contracts.ts";
import { contentOf } from "../../../findings/intent/fhir/resource.ts";
import type { Expectation } from "../../../findings/intent/intent.ts";
import {
  type Author,
  type Gap,
  type Lookup,
  type RecordChange,
  recordKey,
  type SnapshotId,
} from "../../../findings/records.ts";
import { type ChangeSet, rangeAmong, type SystemOfRecord } from "../system.ts";
import { FHIR_CONCURRENCY, type FhirClient, FhirStatusError, TooManyPagesError } from "./client.ts";
import { AUDIT, type FeedItem, type FhirFeed, HISTORY } from "./feeds.ts";
import { authorOf, versionsOf } from "./versions.ts";
import { type Watermark, wasWrittenBy, watermarkOf } from "./watermark.ts";

const PAGE = 200;
/** Each read of a feed starts this long before the previous one ended, to catch items that arrive out of order. */
const OVERLAP_MS = 2_000;
/** How long an audit event is waited for, by the server's clock. */
const AUDIT_WAIT_MS = 30_000;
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
export class FhirSystem implements SystemOfRecord {
  readonly hasAuditLog: boolean;
  readonly concurrency = FHIR_CONCURRENCY;
  readonly #options: FhirOptions;
  #feed: FhirFeed | undefined;
  #watermarks: Watermark[] = [];
  /** The first watermark since the system was last idle, and the last one that changes have been read up to. */
  #first: Watermark | undefined;
  #readTo: Watermark | undefined;
  /** The time of each item and each version that has been reported. */
  readonly #known = new Map<string, number>();
  /** Versions that direct reads have found since changes were last read. */
  #found: FeedItem[] = [];
  /** Changes whose audit event has not come yet. Their `by` is set when it does. */
  #unattributed: { readonly item: FeedItem; readonly change: { by?: Author } }[] = [];

  constructor(options: FhirOptions) {
    this.#options = options;
    this.hasAuditLog = options.actor !== undefined;
  }

  /** The name of the feed that has shown an item, if either has. */
  async probe(): Promise<string | undefined> {
    await this.#takeWatermark(0);
    return this.#feed?.name;
  }

  async takeBaseline(snapshotId: SnapshotId): Promise<void> {
    const watermark = await this.#takeWatermark(snapshotId);
    this.#watermarks.push(watermark);
    this.#first ??= watermark;
  }

  takeCutoff(snapshotId: SnapshotId): Promise<void> {
    return this.takeBaseline(snapshotId);
  }

  async changesUpTo(snapshotId: SnapshotId): Promise<ChangeSet> {
    const watermarks = this.#watermarks.filter((watermark) => watermark.snapshotId <= snapshotId);
    const [first, last, cutoff] = [this.#first, this.#readTo ?? this.#first, watermarks.at(-1)];
    const found = this.#found.splice(0);
    if (!this.#feed || !first || !last || !cutoff)
      return { changes: [], gaps: [{ from: -1, to: snapshotId, reason: NO_FEED }] };
    const since = last.newest === undefined ? undefined : last.newest - OVERLAP_MS;
    const items = await this.#list(this.#feed, since).catch((error: unknown) => {
      // After any other failure, the next read starts where this one did, and so misses nothing.
      if (error instanceof TooManyPagesError) this.#readTo = cutoff;
      throw error;
    });
    const fresh = items.filter(
      (one) =>
        !this.#known.has(one.key) &&
        this.#counts(one) &&
        wasWrittenBy(cutoff, one) !== false &&
        !wasWrittenBy(first, one),
    );
    const changes = await this.#changesOf(fresh, watermarks, cutoff);
    await this.#attribute(this.#feed === AUDIT ? items : undefined, cutoff);

    const missed = found.filter(
      (one) => one.at > (since ?? 0) && one.at > (first.newest ?? 0) && !this.#known.has(versionKey(one)),
    );
    const gaps = missed.map((one): Gap => {
      const reason = `\`${recordKey(one)}\` has a version that the server's ${this.#feed?.name} did not show in time`;
      return { from: snapshotId - 1, to: snapshotId, record: recordKey(one), reason };
    });
    this.#forget(cutoff, since);
    return { changes, gaps };
  }

  /** Reading by id comes first, since it never lags. A search can only add to what it finds. */
  async find({ table, change, id: named, search }: Expectation, recheckedId?: string): Promise<Lookup> {
    const { client } = this.#options;
    const id = recheckedId ?? named;
    const resources = id === undefined ? [] : [await client.read(`${table}/${id}`)];
    if (search !== undefined && recheckedId === undefined && (id === undefined || change === "upsert")) {
      // A search that fails finds nothing, and finding nothing by a search proves nothing.
      resources.push(...(await client.search(`${table}?${search}`).catch(() => [])));
    }
    const records = resources.flatMap((resource) => {
      const [item] = resource?.resourceType === table ? HISTORY.itemsIn({ resource }) : [];
      if (!item || !resource) return [];
      if (this.#first) this.#found.push(item);
      return { table, id: item.id, record: contentOf(resource, client.base) };
    });
    return { records: [...new Map(records.map((one) => [one.id, one])).values()], complete: id !== undefined };
  }

  idle(): void {
    [this.#watermarks, this.#first, this.#readTo, this.#found, this.#unattributed] = [[], undefined, undefined, [], []];
    this.#known.clear();
  }

  close(): Promise<void> {
    return Promise.resolve();
  }

  /** Until one feed has shown an item, both are tried. A feed that is not offered is as good as empty. */
  async #takeWatermark(snapshotId: SnapshotId): Promise<Watermark> {
    const { client } = this.#options;
    if (this.#feed) return watermarkOf(client, this.#feed, snapshotId);
    let empty: Watermark | undefined;
    let forbidden: FhirStatusError | undefined;
    for (const feed of [HISTORY, AUDIT]) {
      const watermark = await watermarkOf(client, feed, snapshotId).catch((error: unknown) => {
        if (!(error instanceof FhirStatusError) || ![400, 403, 404, 405, 501].includes(error.status)) throw error;
        if (error.status === 403) forbidden = error;
      });
      if (watermark?.newest !== undefined) {
        this.#feed = feed;
        return watermark;
      }
      empty ??= watermark ?? undefined;
    }
    if (!empty && forbidden) throw forbidden;
    return empty ?? { snapshotId, keys: new Set(), mayHaveMoreAtNewest: false, now: Number.NaN };
  }

  /** Oldest first. An item may come twice when the pages shift under new writes. */
  async #list(feed: FhirFeed, since: number | undefined): Promise<FeedItem[]> {
    const items = new Map<string, FeedItem>();
    for await (const entry of this.#options.client.entries(feed.query(PAGE, since))) {
      for (const item of feed.itemsIn(entry)) items.set(item.key, item);
    }
    return [...items.values()].reverse();
  }

  #counts({ table }: FeedItem): boolean {
    return table !== "AuditEvent" && !this.#options.ignores(table);
  }

  async #changesOf(
    items: readonly FeedItem[],
    watermarks: readonly Watermark[],
    cutoff: Watermark,
  ): Promise<RecordChange[]> {
    const { client, actor } = this.#options;
    const versions = await mapConcurrently(
      items,
      async (item) => ({ item, ...(await versionsOf(client, item)) }),
      FHIR_CONCURRENCY,
    );
    return versions.flatMap(({ item, version, before, after }) => {
      const written = { ...item, version };
      const isRepeat = after !== undefined && this.#known.has(versionKey(written));
      for (const key of [item.key, versionKey(written)]) this.#known.set(key, item.at || (cutoff.newest ?? 0));
      if (isRepeat) return [];
      const change = {
        table: item.table,
        id: item.id,
        ...rangeAmong(watermarks, (watermark) => wasWrittenBy(watermark, item)),
        before: before && contentOf(before, client.base),
        after: after && contentOf(after, client.base),
        by: actor === undefined ? undefined : ("unclear" as Author),
      };
      if (actor !== undefined) this.#unattributed.push({ item, change });
      return change;
    });
  }

  /** Audit events that cannot be read leave changes unclear, which is doubt only for those that no write explains. */
  async #attribute(listed: readonly FeedItem[] | undefined, cutoff: Watermark): Promise<void> {
    const { actor } = this.#options;
    if (actor === undefined || this.#unattributed.length === 0) return;
    const oldest = this.#unattributed.reduce(
      (least, { item }) => Math.min(least, item.at || least),
      cutoff.newest ?? 0,
    );
    const events = groupBy(listed ?? (await this.#list(AUDIT, oldest - OVERLAP_MS).catch(() => [])), recordKey);
    for (const { item, change } of this.#unattributed) {
      change.by = authorOf(item, item.actors ? [item] : (events.get(recordKey(item)) ?? []), actor);
    }
    const isAwaited = (at: number): boolean => at > (cutoff.newest ?? 0) - AUDIT_WAIT_MS;
    this.#unattributed = this.#unattributed.filter(({ item, change }) => change.by === "unclear" && isAwaited(item.at));
  }

  #forget(cutoff: Watermark, since: number | undefined): void {
    this.#readTo = cutoff;
    if (since === undefined) return;
    // A second more, because `_since` is rounded down.
    for (const [key, at] of this.#known) if (at < since - 1_000) this.#known.delete(key);
    const passed = this.#watermarks.findLastIndex(({ newest = 0 }) => newest < since - 1_000);
    this.#watermarks.splice(0, Math.max(0, passed));
  }
}

function versionKey({ table, id, version }: FeedItem): string {
  return `${table}/${id}/_history/${version}`;
}
