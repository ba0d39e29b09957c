import { hash } from "node:crypto";

/** A case's fixed bucket, from 0 to 9,999. It is a plain SHA-256, so that it can be computed in any language. */
export function bucketOf(agent: string, sliceKey: string): number {
  return hash("sha256", `${agent}:${sliceKey}`, "buffer").readUInt32BE() % 10_000;
}

/** Slices nest: a case that is in at one percent is in at every higher one. */
export function isInSlice(bucket: number, percent: number): boolean {
  return bucket < Math.round(percent * 100);
}
