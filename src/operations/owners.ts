import type { KeyObject } from "node:crypto";
import { sha256, short } from "../base/digest.ts";
import { checkId } from "../base/id.ts";
import { suggest } from "../base/suggest.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Control } from "../rollout/control.ts";
import { encodePublicKey } from "../rollout/signature.ts";
import { changeControl, refused } from "./control.ts";
import type { OwnerView } from "./schemas.ts";
import { appendSigned, type Signer } from "./signing.ts";

export function ownersOf({ owners }: Control): OwnerView[] {
  return [...owners].map(([name, key]) => ({ name, key: short(sha256(Buffer.from(key, "base64"))) }));
}

/** The first owner is added freely, and logged. Any later one needs an owner's signature. */
export function addOwner(
  ledger: Ledger,
  agent: string,
  name: string,
  key: KeyObject,
  signer: Signer,
): Promise<OwnerView[]> {
  checkId(name, "an owner's name");
  const publicKey = encodePublicKey(key);
  return changeControl(ledger, agent, function* (control) {
    const [holder] = [...control.state.owners].find((owner) => owner[0] === name || owner[1] === publicKey) ?? [];
    if (holder !== undefined) {
      throw refused(
        `\`${holder}\` is already an owner with that name or key`,
        "to change a key, add it under a new name and remove the old one",
      );
    }
    yield* appendSigned(ledger, control, { type: "owner_added", name, publicKey }, signer);
    return ownersOf(control.state);
  });
}

/** Removes an owner, and with them the sign-offs that they made. */
export function removeOwner(ledger: Ledger, agent: string, name: string, signer: Signer): Promise<OwnerView[]> {
  return changeControl(ledger, agent, function* (control) {
    const { owners } = control.state;
    if (!owners.has(name)) throw refused(`\`${name}\` is not an owner of \`${agent}\``, suggest(name, owners.keys()));
    if (owners.size === 1)
      throw refused("the last owner cannot be removed: anyone could then name the next", "add another first");
    yield* appendSigned(ledger, control, { type: "owner_removed", name }, signer);
    return ownersOf(control.state);
  });
}
