import { createPrivateKey, createPublicKey, generateKeyPairSync, type KeyObject } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { ShadowgateError } from "../base/errors.ts";
import type { Signer } from "./signing.ts";

const KEYGEN = "`shadowgate keygen FILE` writes the private key to FILE and the public key to FILE.pub";

/** Writes a new Ed25519 pair as PEM: `file`, which only its owner can read, and `file.pub`. It overwrites nothing. */
export function writeKeyPair(file: string): void {
  const taken = [file, `${file}.pub`].find((path) => existsSync(path));
  if (taken) throw new ShadowgateError("invalid_input", `${taken} already exists, and a key is never overwritten`);
  const { privateKey, publicKey } = generateKeyPairSync("ed25519");
  writeFileSync(file, privateKey.export({ type: "pkcs8", format: "pem" }), { flag: "wx", mode: 0o600 });
  writeFileSync(`${file}.pub`, publicKey.export({ type: "spki", format: "pem" }), { flag: "wx" });
}

export function readPrivateKey(file: string): KeyObject {
  return ed25519(file, "private", createPrivateKey);
}

export function readPublicKey(file: string): KeyObject {
  // Node would derive the public half from a private key, but that file should not have left its owner.
  return ed25519(file, "public", (pem) => (pem.includes("PRIVATE KEY") ? undefined : createPublicKey(pem)));
}

function ed25519(file: string, half: string, parse: (pem: string) => KeyObject | undefined): KeyObject {
  if (!existsSync(file)) {
    throw new ShadowgateError("invalid_input", "there is no such key file", { place: file, help: KEYGEN });
  }
  const pem = readFileSync(file, "utf8");
  let key: KeyObject | undefined;
  try {
    key = parse(pem);
  } catch {
    // The parser's own message is an OpenSSL error code.
  }
  if (key?.asymmetricKeyType === "ed25519") return key;
  throw new ShadowgateError("invalid_input", `this is not an Ed25519 ${half} key in PEM form`, {
    place: file,
    help: KEYGEN,
  });
}

export function signerOf(keyFile: string | undefined, by?: string): Signer {
  return { key: keyFile === undefined ? undefined : readPrivateKey(keyFile), by };
}
