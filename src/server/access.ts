import { ShadowgateError } from "../base/errors.ts";
import type { Role } from "../base/words.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { TokenStream } from "../ledger/streams/tokens.ts";
import { findToken } from "../operations/tokens.ts";
import type { Caller } from "./schemas/records.ts";

/** Only the header counts. There is no cookie, so a browser adds nothing to a request that another site makes. */
export async function authenticate(ledger: Ledger, tokens: TokenStream, header = ""): Promise<Caller> {
  const secret = /^Bearer +(\S+)$/i.exec(header)?.[1];
  if (secret === undefined) {
    throw new ShadowgateError("unauthenticated", "the request has no token", {
      help: "send `Authorization: Bearer TOKEN`; `shadowgate token create` makes one",
    });
  }
  const token = await ledger.read(() => findToken(tokens, secret));
  if (!token) throw new ShadowgateError("unauthenticated", "the token is unknown, or was revoked");
  return { name: token.name, role: token.role, agent: token.agent };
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
