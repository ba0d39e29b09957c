import { digest } from "../../base/digest.ts";
import { isList, isObject, type Json, type JsonObject, toJson } from "../../base/json.ts";
import type { Agent } from "../../gate/agent.ts";
import type { Gate } from "../../gate/gate.ts";
import { definitionForm } from "../../identity/definition.ts";
import { clientOf } from "./messages.ts";
import { plain, plainDefinition } from "./numbers.ts";
import { type Server, serverFailed } from "./server.ts";

/** A server's tools, by name, each as the server describes it. */
export type ToolList = ReadonlyMap<string, JsonObject>;

/** The tools that a server has now, and the release that they make. */
export interface Listing {
  readonly agent: Agent;
  readonly tools: ToolList;
}

export const LIST_MS = 60_000;
const LIST_PAGES = 1_000;

/** Fetches every page of a server's tools. `meta` is what a request needs where there is no handshake. */
export async function listTools(server: Server, meta: JsonObject): Promise<ToolList> {
  const signal = AbortSignal.timeout(LIST_MS);
  const first: JsonObject = Object.keys(meta).length > 0 ? { _meta: meta } : {};
  const tools = new Map<string, JsonObject>();
  let params = first;
  for (let page = 0; page < LIST_PAGES; page += 1) {
    const { result, error } = await server.ask("tools/list", params, { signal }).catch((failure: unknown) => {
      throw signal.aborted ? serverFailed(`did not list its tools within ${LIST_MS / 1_000} seconds`) : failure;
    });
    if (error) throw serverFailed(`would not list its tools: ${JSON.stringify(plain(error).message)}`);
    addTools(tools, result.tools);
    if (!result.nextCursor) return tools;
    params = { ...first, cursor: result.nextCursor };
  }
  throw serverFailed(`has a tool list of more than ${LIST_PAGES} pages`);
}

function addTools(tools: Map<string, JsonObject>, page: Json | undefined): void {
  if (!isList(page)) throw serverFailed("answered `tools/list` without a list of tools");
  for (const tool of plainDefinition(page)) {
    if (!isObject(tool) || typeof tool.name !== "string") throw serverFailed("lists a tool that has no name");
    if (tools.has(tool.name)) throw serverFailed(`lists ${JSON.stringify(tool.name)} twice`);
    tools.set(tool.name, tool);
  }
}

/** Keeps track of which release a connection is: whatever the server tells a model of its tools is part of it. */
export class ListedReleases {
  readonly #gate: Gate;
  readonly #name: string;
  readonly #server: Server;
  #known: { readonly client: string; readonly listing: Listing } | undefined;
  #latest: { readonly fingerprint: string; readonly agent: Agent } | undefined;
  /** Counts `forget`s, so that a list which was asked for before one is not kept after it. */
  #changes = 0;

  constructor(gate: Gate, name: string, server: Server) {
    this.#gate = gate;
    this.#name = name;
    this.#server = server;
  }

  /** There is reason to think that the list has changed. */
  forget(): void {
    this.#changes += 1;
    this.#known = undefined;
  }

  /** The release for a call. A server need not announce a change, so it is asked afresh before anything but a read. */
  async for(tool: string, params: JsonObject): Promise<Listing> {
    const meta = clientOf(params);
    const client = digest(meta);
    const known = this.#known?.client === client ? this.#known.listing : undefined;
    if (known?.agent.tools.get(tool)?.effect === "read") return known;

    const changes = this.#changes;
    const tools = await listTools(this.#server, meta);
    const listing = { agent: await this.#agentFor(tools), tools };
    if (changes === this.#changes) this.#known = { client, listing };
    return listing;
  }

  async #agentFor(tools: ToolList): Promise<Agent> {
    const definitions = definitionsOf(tools);
    const fingerprint = digest(definitions.map(([name, definition]) => [name, definitionForm(definition)]));
    if (this.#latest?.fingerprint === fingerprint) return this.#latest.agent;
    const agent = await this.#gate.agent(this.#name);
    agent.defineAll({ mcp_tools: Object.fromEntries(definitions) });
    this.#latest = { fingerprint, agent };
    return agent;
  }
}

/** What a tool list adds to a release, in the order of the tools' names. */
function definitionsOf(tools: ToolList): [string, Json][] {
  return [...tools]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, { description, inputSchema, outputSchema }]) => [
      name,
      toJson({ description, inputSchema, outputSchema }, name),
    ]);
}
