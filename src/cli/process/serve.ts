import { configOf } from "../open.ts";
import type { CommonOptions } from "../options/common.ts";
import { print, warn } from "../terminal/output.ts";
import { firstSignal } from "./signals.ts";

export const DEFAULT_ADDRESS = "127.0.0.1:7420";

export interface ServeFlags {
  readonly listen: string;
  readonly logLevel: string;
  /** Print the first sign-in link even when the output is not a terminal. */
  readonly printLink?: boolean;
}

/** Runs the server until SIGINT or SIGTERM, and then lets its requests finish. */
export async function serveUntilStopped(options: CommonOptions & ServeFlags): Promise<void> {
  const { serve } = await import("../../server/serve.ts");
  // A service's output is kept in a log, and whoever reads an operator's token there can approve payments.
  const withFirstToken = options.printLink ?? process.stdout.isTTY === true;
  const { url, firstToken, isLoopback, close } = await serve(await configOf(options), { ...options, withFirstToken });
  const stopped = firstSignal();
  // A browser never sends what follows `#`, so the token reaches no proxy's log.
  const link = firstToken && `${url}/#token=${firstToken}`;
  if (!isLoopback)
    warn("the server speaks plain HTTP: put TLS in front of it, or tokens cross the network unencrypted");
  const signIn = link
    ? ["Sign in as the operator with this link, which is shown only once:", link]
    : ["To sign in, make a token: shadowgate token create NAME --role operator"];
  print(options, { url, sign_in: link }, [`listening on ${url}`, ...signIn]);
  await stopped;
  await close();
}
