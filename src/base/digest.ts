import { hash } from "node:crypto";
import canonicalize from "canonicalize";

/** RFC 8785 text: the same for equal values, whatever their key order. Keys set to `undefined` are left out. */
export function canonical(value: unknown): string {
  return canonicalize(value) ?? "null";
}

export function sha256(content: string | Buffer): string {
  return hash("sha256", content);
}

export function digest(value: unknown): string {
  return sha256(canonical(value));
}

/** A digest as people read and type it. Commands accept any unambiguous prefix. */
export function short(id: string): string {
  return id.slice(0, 12);
}
