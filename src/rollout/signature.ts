import { createPublicKey, type KeyObject, sign, verify } from "node:crypto";
import { canonical } from "../base/digest.ts";

/** Ties a signature to one position in one ledger. A copy anywhere else, even later in the same stream, is invalid. */
export interface Binding {
  readonly ledger: string;
  readonly agent: string;
  /** The hash of the agent's newest control event. */
  readonly head: string;
  readonly at: number;
}

export interface Signature {
  readonly owner: string;
  readonly value: string;
}

/** A public key as the ledger keeps it: base64 of its SPKI encoding. */
export function encodePublicKey(key: KeyObject): string {
  const publicKey = key.type === "private" ? createPublicKey(key) : key;
  return publicKey.export({ type: "spki", format: "der" }).toString("base64");
}

function signedBytes(statement: object, binding: Binding, owner: string): Buffer {
  return Buffer.from(canonical({ shadowgate: 1, statement, ...binding, owner }));
}

export function signStatement(statement: object, binding: Binding, owner: string, privateKey: KeyObject): Signature {
  return { owner, value: sign(null, signedBytes(statement, binding, owner), privateKey).toString("base64") };
}

export function isSignedBy(statement: object, binding: Binding, signature: Signature, publicKey: string): boolean {
  const key = { key: Buffer.from(publicKey, "base64"), type: "spki", format: "der" } as const;
  return verify(null, signedBytes(statement, binding, signature.owner), key, Buffer.from(signature.value, "base64"));
}
