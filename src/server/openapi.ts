import { createRequire } from "node:module";
import { OpenAPIHono, type RouteConfig } from "@hono/zod-openapi";
import { z } from "zod";
import { ErrorReply } from "../gate/protocol/messages.ts";
import type { Route } from "./route.ts";

export function openApiDocument(routes: readonly Route[]): object {
  const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };
  const described = new OpenAPIHono();
  described.openAPIRegistry.registerComponent("securitySchemes", "token", { type: "http", scheme: "bearer" });
  for (const route of routes) described.openAPIRegistry.registerPath(operationOf(route));
  return described.getOpenAPI31Document({ openapi: "3.1.0", info: { title: "Shadowgate", version } });
}

function operationOf({ name, method, path, summary, roles, input, output, media }: Route): RouteConfig {
  const names = path.match(/(?<={)\w+/g) ?? [];
  const params = z.object(Object.fromEntries(names.map((each) => [each, z.string()])));
  const body = { required: !input.safeParse({}).success, content: { "application/json": { schema: input } } };
  return {
    operationId: name,
    method,
    path,
    summary,
    security: [{ token: [] }],
    "x-roles": roles,
    request: method === "get" ? { params, query: input } : { params, body },
    responses: {
      200: { description: "The answer", content: { [media ?? "application/json"]: { schema: output } } },
      default: { description: "Why there is none", content: { "application/json": { schema: ErrorReply } } },
    },
  };
}
