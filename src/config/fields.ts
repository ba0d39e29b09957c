import * as z from "zod";

// The kinds of value that a config holds. Each `error` completes the sentence "`key` must be …".

/** A map with exactly the keys of `T`, so that the schema and the public types cannot drift apart. */
export function section<T>(shape: { readonly [Key in keyof T]-?: z.ZodType<T[Key]> }): z.ZodType<T> {
  return z.strictObject(shape) as z.ZodType as z.ZodType<T>;
}

/** A key that may be left out, with the description that editors show. */
export function optional<T>(schema: z.ZodType<T>, description: string): z.ZodType<T | undefined> {
  return schema.optional().describe(description);
}

export function wholeNumber(least: number, most: number = Number.MAX_SAFE_INTEGER): z.ZodType<number> {
  const error = `a whole number from ${least} ${most === Number.MAX_SAFE_INTEGER ? "up" : `to ${most}`}`;
  return z.int({ error }).min(least, { error }).max(most, { error });
}

export const SHARE_ERROR = "a share from 0 to 1";
export const share = z.number({ error: SHARE_ERROR }).min(0, SHARE_ERROR).max(1, SHARE_ERROR);

const AMOUNT_ERROR = "a number from 0 up";
export const amount = z.number({ error: AMOUNT_ERROR }).min(0, AMOUNT_ERROR);

export const text = z.string().min(1, "text");
export const texts = z.array(text);
export const duration = z.string({ error: "a duration such as `90s` or `24h`" });
export const condition = z.union([text, z.boolean()], { error: "a CEL condition" });

const VARIABLE_ERROR = "the name of an environment variable";
export const variable = z.string({ error: VARIABLE_ERROR }).regex(/^[A-Za-z_]\w*$/, VARIABLE_ERROR);
