import type { Role } from "../../base/words.ts";
import type { Ledger } from "../ledger.ts";
import { Stream, type StreamKind } from "../log/stream.ts";

export interface Token {
  readonly name: string;
  readonly role: Role;
  /** The only agent that it may touch. An agent's token always has one. */
  readonly agent?: string;
  /** SHA-256 of the secret, which is random and long enough to need no salt. */
  readonly hash: string;
  readonly by: string;
  readonly at: number;
  revoked?: { readonly at: number; readonly by: string };
}

export type TokenEvent =
  | ({ readonly type: "issued" } & Omit<Token, "at" | "revoked">)
  | { readonly type: "revoked"; readonly hash: string; readonly by: string };

/** Every token ever issued, oldest first. */
type TokensByHash = Map<string, Token>;

/** One stream for the whole ledger: who may use its servers. */
export const TOKENS: StreamKind<TokensByHash, TokenEvent> = {
  prefix: "tokens",
  initial: () => new Map(),
  apply(tokens, event, { at }) {
    if (event.type === "issued") {
      const { type: _, ...token } = event;
      tokens.set(token.hash, { ...token, at });
    } else {
      const token = tokens.get(event.hash);
      if (token) token.revoked = { at, by: event.by };
    }
    return [];
  },
};

export type TokenStream = Stream<TokensByHash, TokenEvent>;

export function tokenStream(ledger: Ledger): TokenStream {
  return new Stream(ledger.id, TOKENS, "all");
}
