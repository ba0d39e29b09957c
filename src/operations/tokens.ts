import { randomBytes } from "node:crypto";
import { sha256 } from "../base/digest.ts";
import { ShadowgateError } from "../base/errors.ts";
import { asId, checkId } from "../base/id.ts";
import { suggest } from "../base/suggest.ts";
import { namedAccess } from "../ledger/access.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { refresh } from "../ledger/log/stream.ts";
import { loadFromEvents } from "../ledger/maintenance/before-migration.ts";
import type { Access, Work } from "../ledger/stores/store.ts";
import { type Token, type TokenStream, tokenStream } from "../ledger/streams/tokens.ts";
import { refused } from "./control.ts";
import type { TokenView } from "./schemas.ts";
import { iso } from "./views.ts";

export type TokenRequest = Pick<Token, "name" | "role" | "agent" | "by">;

/** Makes a token, and gives its secret. The ledger keeps only a hash, so the secret cannot be shown again. */
export function issueToken(ledger: Ledger, request: TokenRequest): Promise<string> {
  return changeTokens(ledger, (stream) => issue(stream, request));
}

/** Makes an operator's token, unless the ledger has ever had one. So a restart never undoes a revocation. */
export function issueFirstToken(ledger: Ledger): Promise<string | undefined> {
  return changeTokens(ledger, function* (stream) {
    const tokens = [...stream.state.values()];
    if (tokens.some(({ name, role }) => role === "operator" || name === "operator")) return undefined;
    return yield* issue(stream, { name: "operator", role: "operator", by: "shadowgate serve" });
  });
}

/** Once this has returned, no server accepts the token. */
export function revokeToken(ledger: Ledger, name: string, by: string): Promise<TokenView> {
  return changeTokens(ledger, function* (stream) {
    const valid = validByName(stream);
    const token = valid.get(name);
    if (!token) {
      throw new ShadowgateError("not_found", `no valid token is named \`${name}\``, {
        help: suggest(name, valid.keys()),
      });
    }
    yield* stream.append([{ type: "revoked", hash: token.hash, by: asId(by) }]);
    return tokenView(token);
  });
}

export function listTokens(ledger: Ledger): Promise<TokenView[]> {
  const stream = tokenStream(ledger);
  return ledger.read(function* () {
    yield* refresh(stream);
    return [...stream.state.values()].map(tokenView);
  });
}

/** The valid token that has this secret. The ledger is asked every time; a kept `stream` only saves rereading it. */
export function* findToken(stream: TokenStream, secret: string): Work<Token | undefined> {
  yield* refresh(stream);
  return validToken(stream, secret);
}

/** The same, also in a ledger that awaits its migration. */
export function findTokenForKill(
  ledger: Ledger,
  access: Access,
  stream: TokenStream,
  secret: string,
): Promise<Token | undefined> {
  if (ledger.isMigrated) return ledger.transact(access, () => findToken(stream, secret));
  return ledger.transactInAnyFormat(access, function* () {
    yield* loadFromEvents(stream);
    return validToken(stream, secret);
  });
}

function validToken({ state }: TokenStream, secret: string): Token | undefined {
  const token = state.get(sha256(secret));
  return token?.revoked ? undefined : token;
}

function* issue(stream: TokenStream, { name, role, agent, by }: TokenRequest): Work<string> {
  if (validByName(stream).has(checkId(name, "a token's name")))
    throw refused(`a token is already named \`${name}\``, "choose another name, or revoke that one first");
  const secret = `sg_${randomBytes(32).toString("base64url")}`;
  yield* stream.append([{ type: "issued", name, role, agent, hash: sha256(secret), by: asId(by) }]);
  return secret;
}

function changeTokens<T>(ledger: Ledger, change: (stream: TokenStream) => Work<T>): Promise<T> {
  const stream = tokenStream(ledger);
  return ledger.transact(namedAccess("tokens", true), function* () {
    yield* refresh(stream);
    return yield* change(stream);
  });
}

function validByName({ state }: TokenStream): Map<string, Token> {
  return new Map([...state.values()].filter(({ revoked }) => !revoked).map((token) => [token.name, token]));
}

function tokenView({ name, role, agent, at, by, revoked }: Token): TokenView {
  return { name, role, agent, at: iso(at), by, revoked_at: iso(revoked?.at), revoked_by: revoked?.by };
}
