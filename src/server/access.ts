import { ShadowgateError } from "../base/errors.ts";
import type { Role } from "../base/words.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Token, TokenStream } from "../ledger/streams/tokens.ts";
import { notKilled } from "../operations/kill.ts";
import { persist, persistFor } from "../operations/persist.ts";
import { findToken, findTokenForKill } from "../operations/tokens.ts";
import type { Caller } from "./schemas/records.ts";

/** Shorter than a kill's own patience, since anyone can send a request that is yet to be authenticated. */
const KILL_TOKEN_PATIENCE = 60_000;

/** Only the header counts. There is no cookie, so a browser adds nothing to a request that another site makes. */
export async function authenticate(
  ledger: Ledger,
  tokens: TokenStream,
  header = "",
  lookUp = (secret: string): Promise<Token | undefined> => ledger.read(() => findToken(tokens, secret)),
): Promise<Caller> {
  const secret = /^Bearer +(\S+)$/i.exec(header)?.[1];
  if (secret === undefined) {
    throw new ShadowgateError("unauthenticated", "the request has no token", {
      help: "send `Authorization: Bearer TOKEN`; `shadowgate token create` makes one",
    });
  }
  const token = await lookUp(secret);
  if (!token) throw new ShadowgateError("unauthenticated", "the token is unknown, or was revoked");
  return { name: token.name, role: token.role, agent: token.agent };
}

/** A kill must not be lost to an outage while its token is checked. It is tried for as long as the caller waits. */
export function authenticateKill(ledger: Ledger, tokens: TokenStream, request: Request): Promise<Caller> {
  const header = request.headers.get("authorization") ?? undefined;
  const persistence = { ...persistFor(KILL_TOKEN_PATIENCE), signal: request.signal };
  const lookUp = (secret: string): Promise<Token | undefined> =>
    persist(persistence, (access) => findTokenForKill(ledger, access, tokens, secret));
  return authenticate(ledger, tokens, header, lookUp).catch((error) => {
    throw notKilled(error, "the agent");
  });
}

export function mayTouch(caller: Caller, agent: string): boolean {
  return caller.agent === agent || (caller.agent === undefined && caller.role !== "agent");
}

export function authorise(caller: Caller, roles: readonly Role[], agent: string | undefined): void {
  if (!roles.includes(caller.role))
    throw new ShadowgateError(
      "forbidden",
      `this needs the role ${roles.join(" or ")}, and the token has ${caller.role}`,
    );
  if (agent !== undefined && !mayTouch(caller, agent))
    throw new ShadowgateError("forbidden", `the token is limited to the agent \`${caller.agent}\``);
}
