import { fileURLToPath } from "node:url";
import { serveStatic } from "@hono/node-server/serve-static";
import type { MiddlewareHandler } from "hono";

const BUILT = fileURLToPath(new URL("../console", import.meta.url));

/** Serves the console's built pages. A browser revalidates them, so that it picks up those of an upgraded server. */
export function consolePages(): MiddlewareHandler {
  const files = serveStatic({ root: BUILT });
  return (c, next) => {
    c.header("cache-control", "no-cache");
    return files(c, next);
  };
}
