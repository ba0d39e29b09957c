import { isObject, type Json, type JsonObject, own } from "../../base/json.ts";
import { objectAt, type RpcRequest, versionOf } from "./messages.ts";
import { plain } from "./numbers.ts";

const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;

/**
 * The headers in which protocol 2026-07-28 repeats parts of a request, for gateways to route by. They are made from
 * the body that was judged, and never copied from the client.
 */
export function routingHeaders({ method, params = {} }: RpcRequest, inputSchema: Json = null): Record<string, string> {
  const version = versionOf(params);
  if (version === undefined) return {};
  const name = params[method === "resources/read" ? "uri" : method.startsWith("tasks/") ? "taskId" : "name"];
  return {
    "mcp-protocol-version": headerValue(version),
    "mcp-method": headerValue(method),
    ...(typeof name === "string" && { "mcp-name": headerValue(String(plain(name))) }),
    ...Object.fromEntries(argumentHeaders(inputSchema, objectAt(params, "arguments"))),
  };
}

function argumentHeaders(schema: Json, args: JsonObject): [string, string][] {
  const properties = isObject(schema) ? objectAt(schema, "properties") : {};
  return Object.keys(properties).flatMap((key): [string, string][] => {
    const [property, value = null] = [objectAt(properties, key), own(args, key)];
    if (isObject(value)) return argumentHeaders(property, value);
    const header = property["x-mcp-header"];
    if (typeof header !== "string" || !TOKEN.test(header) || typeof value === "object") return [];
    return [[`mcp-param-${header}`, headerValue(String(plain(value)))]];
  });
}

function headerValue(text: string): string {
  const isPlain = /^[ -~]+$/.test(text) && text === text.trim() && !text.startsWith("=?base64?");
  return isPlain ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
}
