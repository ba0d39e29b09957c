import { z } from "zod";
import { Id } from "../../base/schemas.ts";

// Parts that several routes' queries and bodies share.

export const Note = z.string().optional();
export const WantedRelease = Id.optional().describe("A prefix of its id, or its label. The default is the newest");

export function limitOf(usual: number): z.ZodType<number> {
  return z.coerce.number().int().min(1).max(200).default(usual);
}
