import { isObject, type JsonObject } from "../../../base/json.ts";
import { type FhirReference, objectsAt, referenceIn, textAt } from "../../../findings/intent/fhir/resource.ts";

/** One item of a feed, which says that a record was written. */
export interface FeedItem extends FhirReference {
  /** The same each time the item is read. */
  readonly key: string;
  /** By the server's clock. It is NaN if the server gave none. */
  readonly at: number;
  readonly kind: "create" | "write" | "delete";
  readonly resource?: JsonObject;
  /** Everyone that an audit event names as taking part. */
  readonly actors?: readonly string[];
}

/** A way to list what was written, newest first. */
export interface FhirFeed {
  readonly name: string;
  /** With no time, from the beginning. */
  query(count: number, since?: number): string;
  itemsIn(entry: JsonObject): FeedItem[];
}

const KINDS: Readonly<Record<string, FeedItem["kind"]>> = { C: "create", U: "write", D: "delete" };
/** In an audit event, the role of the patient whom a record is about. */
const PATIENT_ROLE = "1";

/** `_since` may be precise only to the second. */
function second(time: number): string {
  return new Date(Math.floor(time / 1_000) * 1_000).toISOString().replace(".000", "");
}

export const HISTORY: FhirFeed = {
  name: "history",
  query: (count, since) => `_history?_count=${count}${since === undefined ? "" : `&_since=${second(since)}`}`,
  itemsIn(entry) {
    const method = textAt(entry, "request", "method");
    const resource = method === "DELETE" ? undefined : [entry.resource].find(isObject);
    const own = resource && `${textAt(resource, "resourceType")}/${textAt(resource, "id")}`;
    const record = referenceIn(own) ?? referenceIn(textAt(entry, "request", "url")) ?? referenceIn(entry.fullUrl);
    if (!record) throw new Error("an entry of the server's history names no record");
    const time = textAt(entry, "resource", "meta", "lastUpdated") ?? textAt(entry, "response", "lastModified");
    const tag = /"(.*)"/.exec(textAt(entry, "response", "etag") ?? "")?.[1];
    const version = textAt(entry, "resource", "meta", "versionId") ?? tag ?? record.version;
    const isCreate = method === "POST" || textAt(entry, "response", "status")?.startsWith("201");
    const kind = resource ? (isCreate ? "create" : "write") : "delete";
    const key = `${record.table}/${record.id}/${version ?? time}/${kind === "delete"}`;
    return [{ ...record, version, key, at: Date.parse(time ?? ""), kind, resource }];
  },
};

export const AUDIT: FhirFeed = {
  name: "audit events",
  query: (count, since) =>
    `AuditEvent?action=C,U,D&_sort=-_lastUpdated&_count=${count}${since === undefined ? "" : `&_lastUpdated=ge${second(since)}`}`,
  itemsIn({ resource: event }) {
    const action = textAt(event, "action") ?? "";
    const kind = Object.hasOwn(KINDS, action) ? KINDS[action] : undefined;
    if (!kind || (textAt(event, "outcome") ?? "0") !== "0") return [];
    const entities = objectsAt(event, "entity").filter(({ what }) => referenceIn(textAt(what, "reference")));
    const written = entities.filter(({ role }) => textAt(role, "code") !== PATIENT_ROLE);
    const actors = objectsAt(event, "agent").flatMap(
      ({ who }) => textAt(who, "reference") ?? textAt(who, "identifier", "value") ?? [],
    );
    const at = Date.parse(textAt(event, "meta", "lastUpdated") ?? textAt(event, "recorded") ?? "");
    return (written.length > 0 ? written : entities)
      .flatMap(({ what }) => referenceIn(textAt(what, "reference")) ?? [])
      .map((record) => ({ ...record, key: `${textAt(event, "id")} ${record.table}/${record.id}`, at, kind, actors }));
  },
};
