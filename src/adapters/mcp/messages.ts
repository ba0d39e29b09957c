import { messageOf, ShadowgateError } from "../../base/errors.ts";
import { isList, isObject, type Json, type JsonObject, kindOf, own } from "../../base/json.ts";
import { withoutCredentials } from "../../base/redact.ts";
import { parseMarked, plain, stringifyMarked } from "./numbers.ts";

export type Id = string | number;

export interface Notification {
  readonly id?: undefined;
  readonly method: string;
  readonly params?: JsonObject;
}

export interface RpcRequest extends Omit<Notification, "id"> {
  readonly id: Id;
}

export type RpcReply =
  | { readonly result: JsonObject; readonly error?: undefined }
  | { readonly error: JsonObject; readonly result?: undefined };

/** The id is null when the request could not be read. */
export type Response = RpcReply & { readonly id: Id | null; readonly method?: undefined };

export type Message = RpcRequest | Notification | Response;

export const CALL = "tools/call";
export const CANCELLED = "notifications/cancelled";
/** Keys of `_meta` that the protocol reserves begin with this. */
export const RESERVED = "io.modelcontextprotocol/";
export const MESSAGE_BYTES = 64_000_000;

const MESSAGE_DEPTH = 256;
const INVALID_REQUEST = -32_600;
export const INTERNAL_ERROR = -32_603;

/**
 * Reads one message, keeping only the members that JSON-RPC defines. A peer is sent what `encode` makes of this value
 * and never the text itself, so a repeated key or a line break cannot mean one thing here and another there.
 */
export function decode(text: string): Message {
  const value = parse(text);
  if (isList(value)) throw invalid("it is a batch, which MCP does not have");
  if (!isObject(value)) throw invalid(`it is ${kindOf(value)}`);
  if (isDeeperThan(value, MESSAGE_DEPTH)) throw invalid(`it is nested more than ${MESSAGE_DEPTH} levels deep`);
  if (value.jsonrpc !== "2.0") throw invalid('its `jsonrpc` is not "2.0"');
  return value.method === undefined ? responseOf(value) : requestOf(value);
}

export function encode(message: Message): string {
  return stringifyMarked({ jsonrpc: "2.0", ...message });
}

/** The request that a text means to answer, though `decode` refuses it. */
export function answeredBy(text: string): Id | undefined {
  try {
    const value = parseMarked(text);
    const isAnswer = isObject(value) && value.jsonrpc === "2.0" && value.method === undefined;
    return isAnswer && isId(value.id) ? value.id : undefined;
  } catch {
    return undefined;
  }
}

function parse(text: string): Json {
  try {
    return parseMarked(text);
  } catch {
    throw invalid("it is not JSON");
  }
}

function requestOf({ id, method, params }: JsonObject): RpcRequest | Notification {
  if (typeof method !== "string") throw invalid(`its \`method\` is ${kindOf(method)}`);
  if (plain(method) !== method) throw invalid("its `method` is a number");
  if (params !== undefined && params !== null && !isObject(params))
    throw invalid(`its \`params\` is ${kindOf(params)}`);
  if (id !== undefined && !isId(id)) throw invalid(`its \`id\` is ${kindOf(id)}`);
  const notification = { method, params: params ?? undefined };
  return id === undefined ? notification : { id, ...notification };
}

function responseOf({ id, result, error }: JsonObject): Response {
  if (isObject(error)) return { id: isId(id) ? id : null, error };
  if (isObject(result) && isId(id)) return { id, result };
  throw invalid("it is not a request, a notification or a response");
}

function isDeeperThan(value: Json, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((child) => isDeeperThan(child, levels - 1));
}

function invalid(why: string): ShadowgateError {
  return new ShadowgateError("invalid_input", `not an MCP message: ${why}`);
}

export function isId(value: unknown): value is Id {
  return typeof value === "string" || typeof value === "number";
}

/** What an id is looked up by. A peer may answer the id `1.0` as `1`. */
export function idKey(id: Id): Id {
  const value = plain(id);
  return typeof value === "number" ? value : id;
}

export function isRequest(message: Message): message is RpcRequest {
  return message.method !== undefined && message.id !== undefined;
}

/** The object under a key, or an empty one. */
export function objectAt(parent: JsonObject | undefined, key: string): JsonObject {
  const child = parent && own(parent, key);
  return isObject(child) ? child : {};
}

export function withMeta(parent: JsonObject, key: string, value: Json): JsonObject {
  return { ...parent, _meta: { ...objectAt(parent, "_meta"), [key]: value } };
}

/** From protocol 2026-07-28 there is no handshake, and each request names its version. Older ones give nothing. */
export function versionOf(params: JsonObject | undefined): string | undefined {
  const version = plain(objectAt(params, "_meta")[`${RESERVED}protocolVersion`] ?? null);
  return typeof version === "string" ? version : undefined;
}

/** What a request says of its client, which the proxy repeats in the requests that it makes on the client's behalf. */
export function clientOf(params: JsonObject): JsonObject {
  const keys = ["protocolVersion", "clientCapabilities", "clientInfo"].map((key) => RESERVED + key);
  return Object.fromEntries(Object.entries(objectAt(params, "_meta")).filter(([key]) => keys.includes(key)));
}

/** One of our own errors, as the client is told it. */
export function errorReply(error: unknown): RpcReply {
  const code = error instanceof ShadowgateError ? error.code : "fault";
  return {
    error: {
      code: code === "invalid_input" || code === "limit_exceeded" ? INVALID_REQUEST : INTERNAL_ERROR,
      message: `shadowgate: ${withoutCredentials(messageOf(error))}`,
      data: { code },
    },
  };
}
