import type { IncomingMessage } from "node:http";
import { getStatus, indexSearchParameterBundle, indexStructureDefinitionBundle } from "@medplum/core";
import { readJson } from "@medplum/definitions";
import { FhirRouter, MemoryRepository } from "@medplum/fhir-router";

indexStructureDefinitionBundle(readJson("fhir/r4/profiles-types.json"));
indexStructureDefinitionBundle(readJson("fhir/r4/profiles-resources.json"));
indexSearchParameterBundle(readJson("fhir/r4/search-parameters.json"));

export const AGENT = "ClientApplication/clerk";

interface Version {
  type: string;
  id: string;
  version: string;
  at: string;
  method: "POST" | "PUT" | "DELETE";
  resource?: any;
  who: string;
}

export interface Reply {
  status: number;
  headers?: Record<string, string>;
  body?: any;
}

/**
 * Medplum's router over its in-memory repository, which does search, conditional writes, JSON Patch and Bundles. This
 * adds what that lacks: system and instance history, audit events, paging links, `Location`, `Prefer` and 410.
 */
export class FhirServer {
  /** What a test may switch. */
  has = { history: true, audit: true, location: true, versionedAudit: true };
  pageSize = 200;
  isSearchLagging = false;
  /** Feeds show only this many of the writes. */
  feedsShow = Number.POSITIVE_INFINITY;
  failing: RegExp | undefined;
  readonly log: Version[] = [];
  readonly #router = new FhirRouter();
  readonly #repo = new MemoryRepository();

  /** Runs a request against the router, as someone. */
  async route(method: string, url: string, body?: any, who = AGENT, headers = {}): Promise<Reply> {
    const note = (method: Version["method"], type: string, id: string, resource?: any) => {
      const { versionId = `gone${this.log.length}`, lastUpdated = new Date().toISOString() } = resource?.meta ?? {};
      this.log.push({
        type,
        id,
        version: versionId,
        at: lastUpdated,
        method,
        resource: structuredClone(resource),
        who,
      });
    };
    const repo = Object.create(this.#repo);
    repo.createResource = async (given) => {
      const isNew = !given.id || !this.#latest(given.resourceType, given.id)?.resource;
      const resource = await this.#repo.createResource(given);
      note(isNew ? "POST" : "PUT", resource.resourceType, resource.id, resource);
      return resource;
    };
    repo.deleteResource = async (type, id) => {
      await this.#repo.deleteResource(type, id);
      note("DELETE", type, id);
    };
    const request = { method, url, pathname: "", body, params: {}, query: {}, headers, config: { transactions: true } };
    const [outcome, resource] = await this.#router.handleRequest(request as any, repo);
    return { status: getStatus(outcome), body: resource ?? outcome };
  }

  /** Answers an HTTP request under `/R4`. */
  async answer(req: IncomingMessage, body: any): Promise<Reply> {
    const url = new URL(req.url!, `http://${req.headers.host}`);
    const path = url.pathname.replace(/^\/R4\/?/, "");
    if (req.method === "GET") return this.#get(path, url);
    const reply = await this.route(req.method!, path + url.search, body, AGENT, req.headers);
    const { resourceType, id, meta } = reply.body;
    if (!meta?.versionId) return reply;
    const headers = this.has.location
      ? { location: `${url.origin}/R4/${resourceType}/${id}/_history/${meta.versionId}` }
      : undefined;
    return { ...reply, headers, body: req.headers.prefer === "return=minimal" ? undefined : reply.body };
  }

  async #get(path: string, url: URL): Promise<Reply> {
    if (this.failing?.test(path)) return { status: 503 };
    const [type, id, history] = path.split("/");
    const since = Date.parse(url.searchParams.get("_since") ?? url.searchParams.get("_lastUpdated")?.slice(2) ?? "");
    const shown = () =>
      this.log.slice(0, this.feedsShow).filter(({ at }) => Number.isNaN(since) || Date.parse(at) >= since);
    if (type === "_history" && this.has.history) return this.#page(url, "history", shown(), historyEntry);
    if (type === "AuditEvent" && this.has.audit)
      return this.#page(url, "searchset", shown(), (one) => this.#auditEntry(one));
    if (type === "_history" || type === "AuditEvent") return this.#page(url, "searchset", [], historyEntry);
    if (history)
      return this.#page(
        url,
        "history",
        this.log.filter((one) => one.type === type && one.id === id),
        historyEntry,
      );
    if (id && this.#latest(type, id)?.method === "DELETE") return { status: 410 };
    if (!id && this.isSearchLagging) return this.#page(url, "searchset", [], historyEntry);
    return this.route("GET", path + url.search);
  }

  #latest(type: string, id: string) {
    return this.log.findLast((one) => one.type === type && one.id === id);
  }

  /** Newest first. The cursor counts from the oldest, so pages do not shift under new writes. */
  #page(url: URL, type: string, versions: Version[], entryOf: (version: Version) => object): Reply {
    const end = Number(url.searchParams.get("cursor") ?? versions.length);
    const start = Math.max(0, end - Math.min(this.pageSize, Number(url.searchParams.get("_count") ?? 20)));
    const next = new URL(url);
    next.searchParams.set("cursor", String(start));
    const link = start > 0 ? [{ relation: "next", url: next.href }] : [];
    return {
      status: 200,
      body: { resourceType: "Bundle", type, link, entry: versions.slice(start, end).reverse().map(entryOf) },
    };
  }

  #auditEntry({ type, id, version, at, method, who }: Version) {
    const reference = `${type}/${id}${this.has.versionedAudit ? `/_history/${version}` : ""}`;
    const action = { POST: "C", PUT: "U", DELETE: "D" }[method];
    const event = {
      action,
      recorded: at,
      outcome: "0",
      agent: [{ who: { reference: who } }],
      entity: [{ what: { reference } }],
    };
    return { resource: { resourceType: "AuditEvent", id: `of-${version}`, meta: { lastUpdated: at }, ...event } };
  }
}

function historyEntry({ type, id, version, at, method, resource }: Version) {
  const response = {
    status: { POST: "201", PUT: "200", DELETE: "204" }[method],
    etag: `W/"${version}"`,
    lastModified: at,
  };
  return {
    fullUrl: `${type}/${id}`,
    resource,
    request: { method, url: method === "POST" ? type : `${type}/${id}` },
    response,
  };
}
