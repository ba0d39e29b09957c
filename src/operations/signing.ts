import type { KeyObject } from "node:crypto";
import type { Ledger } from "../ledger/ledger.ts";
import { now, type Work } from "../ledger/stores/store.ts";
import type { ControlStream } from "../ledger/streams/control.ts";
import { type Control, needsSignature, type SignedStatement } from "../rollout/control.ts";
import { encodePublicKey, signStatement } from "../rollout/signature.ts";
import { refused } from "./control.ts";

/** Who asks for a change: an owner, by their private key, or anyone, by name, where no signature is needed. */
export interface Signer {
  readonly key?: KeyObject;
  readonly by?: string;
}

/** The owner whose private key this is. */
export function ownerOf({ agent, owners }: Control, key: KeyObject | undefined): string {
  if (owners.size === 0) {
    throw refused(
      `\`${agent}\` has no owner`,
      "make a key with `shadowgate keygen FILE`, then run `shadowgate owner add NAME FILE.pub`",
    );
  }
  const names = [...owners.keys()].join(", ");
  if (!key) throw refused(`this needs the signature of an owner of \`${agent}\`: ${names}`, "pass --signing-key FILE");
  const publicKey = encodePublicKey(key);
  const [name] = [...owners].find(([, known]) => known === publicKey) ?? [];
  if (name === undefined) throw refused(`that key is not the key of an owner of \`${agent}\`: ${names}`);
  return name;
}

/** Appends a statement that raises authority. It is signed inside the transaction, so it binds the true head. */
export function* appendSigned(
  ledger: Ledger,
  stream: ControlStream,
  statement: SignedStatement,
  { key, by }: Signer,
): Work<void> {
  const control = stream.state;
  if (!needsSignature(control, statement)) return yield* stream.append([{ ...statement, by }]);
  const owner = ownerOf(control, key);
  const binding = { ledger: ledger.id, agent: control.agent, head: stream.head.hash, at: yield* now() };
  yield* stream.append([{ ...statement, signature: key && signStatement(statement, binding, owner, key) }]);
}
