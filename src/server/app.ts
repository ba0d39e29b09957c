import { type Context, Hono, type MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { secureHeaders } from "hono/secure-headers";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import type { Logger } from "pino";
import { type ErrorCode, ShadowgateError } from "../base/errors.ts";
import { withoutCredentials } from "../base/redact.ts";
import type { Upkeep } from "../gate/upkeep/upkeep.ts";
import { readHeads } from "../ledger/log/stream.ts";
import { tokenStream } from "../ledger/streams/tokens.ts";
import { authenticate, authenticateKill, authorise } from "./access.ts";
import { answerRequest, ROUTES } from "./answer.ts";
import { BODY_BYTES, tooMuch } from "./input.ts";
import type { Metrics } from "./metrics.ts";
import { openApiDocument } from "./openapi.ts";
import type { Route, Searching } from "./route.ts";
import type { Caller } from "./schemas/records.ts";
import type { Services } from "./services.ts";
import type { Thread } from "./thread.ts";
import type { Jobs } from "./worker.ts";

/** All that the main thread has. */
export interface Main extends Services, Searching {
  /** Has the config, and takes assessments, comparisons and large bodies. */
  readonly worker: Thread<Jobs>;
  readonly searches: Thread<Jobs>;
  readonly metrics: Metrics;
  readonly upkeep: ReadonlyMap<string, Upkeep>;
}

interface Env {
  readonly Variables: { caller: Caller; operation?: string };
}

/** A larger body goes to the worker. Parsing one with very many keys takes a second by itself, and cannot be paused. */
const MAIN_THREAD_BYTES = 100_000;

const STATUSES: Partial<Record<ErrorCode, ContentfulStatusCode>> = {
  invalid_input: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  refused: 409,
  in_progress: 409,
  unknown_outcome: 409,
  result_unavailable: 409,
  limit_exceeded: 413,
  ledger_unavailable: 503,
  ledger_too_old: 503,
};

const SECURE_HEADERS = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: ["'self'"],
    baseUri: ["'none'"],
    formAction: ["'none'"],
    frameAncestors: ["'none'"],
  },
  xFrameOptions: "DENY",
  // That is for whatever serves TLS in front to say.
  strictTransportSecurity: false,
});

export function buildApp(main: Main, log: Logger): Hono<Env> {
  const { ledger, metrics } = main;
  const tokens = tokenStream(ledger);
  const document = openApiDocument(ROUTES);
  const app = new Hono<Env>().use(observed(metrics, log), SECURE_HEADERS);

  app.get("/health", async (c) => ledger.read(() => readHeads([tokens])).then(() => c.json({ status: "ok" })));
  app.get("/metrics", async (c) => c.text(await metrics.scrape(), 200, { "content-type": metrics.contentType }));
  app.get("/openapi.json", (c) => c.json(document));

  app.use("/v1/*", async (c, next) => {
    c.header("cache-control", "no-store");
    const isKill = c.req.method === "POST" && c.req.path.endsWith("/kill");
    const caller = isKill
      ? authenticateKill(ledger, tokens, c.req.raw)
      : authenticate(ledger, tokens, c.req.header("authorization"));
    c.set("caller", await caller);
    await next();
  });
  for (const route of ROUTES) mount(app, route, main);

  app.notFound((c) => failure(c, new ShadowgateError("not_found", "there is no such route: see /openapi.json")));
  return app.onError((error, c) => failure(c, error));
}

/** Access is settled before any of the body is read. */
function mount(app: Hono<Env>, route: Route, main: Main): void {
  const path = route.path.replaceAll(/{(\w+)}/g, ":$1");
  const guard: MiddlewareHandler<Env> = (c, next) => {
    c.set("operation", route.name);
    authorise(c.var.caller, route.roles, c.req.param("agent"));
    return next();
  };
  const limit = bodyLimit({
    maxSize: BODY_BYTES,
    onError: (c) => failure(c, tooMuch(`is larger than ${BODY_BYTES} bytes`)),
  });
  app.on(route.method, path, guard, limit, (c) => respond(c, route, main));
}

async function respond(c: Context<Env>, route: Route, main: Main): Promise<Response> {
  const params: Record<string, string> = c.req.param();
  const given = route.method === "get" ? c.req.query() : await c.req.arrayBuffer();
  const request = { operation: route.name, params, caller: c.var.caller, given };
  const isSlow = route.isSlow ?? (given instanceof ArrayBuffer && given.byteLength > MAIN_THREAD_BYTES);
  const { body, followUp } = await (isSlow ? main.worker.run("answer", request) : answerRequest(main, request));
  if (followUp.verdict) main.metrics.verdicts.inc(followUp.verdict);
  if (followUp.needsUpkeep) main.upkeep.get(params.agent ?? "")?.soon();
  if (body instanceof Response) return c.newResponse(body.body, body);
  return c.body(body, 200, { "content-type": "application/json" });
}

function failure(c: Context, error: Error): Response {
  if (!(error instanceof ShadowgateError))
    return c.json({ error: { code: "fault", message: "the server failed: see its log" } }, 500);
  const { code, message, verdict } = error;
  if (code === "unauthenticated") c.header("www-authenticate", "Bearer");
  const body = { error: { code, message: withoutCredentials(message), action: verdict?.action } };
  return c.json(body, STATUSES[code] ?? 500);
}

/** Logs and times each request by its operation. Paths, queries and bodies may be personal, and are left out. */
function observed(metrics: Metrics, log: Logger): MiddlewareHandler<Env> {
  return async (c, next) => {
    const began = performance.now();
    await next();
    const ms = performance.now() - began;
    const { caller, operation = "other" }: Partial<Env["Variables"]> = c.var;
    const { status } = c.res;
    metrics.requests.observe({ operation, status }, ms / 1000);
    const code = c.error instanceof ShadowgateError ? c.error.code : undefined;
    const line = { operation, method: c.req.method, status, ms: Math.round(ms), token: caller?.name, code };
    const isRoutine = c.req.method === "GET" && status < 400 && operation !== "exportActions";
    if (status >= 500) log.error({ ...line, error: withoutCredentials(c.error?.stack ?? "") }, "request");
    else log[isRoutine ? "debug" : "info"](line, "request");
  };
}
