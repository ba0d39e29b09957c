import type { Json } from "../../base/json.ts";
import { tokenOf } from "./values.ts";

// Spellings that a typed column would take for one value, and a text column for two. They are enough to find a
// write's record, and never enough to confirm it.

const LONGEST = 40;
const PADDED = /^(?:\+|(-))?0*(\d+)$/;
const MONEY = /^(-?)([\d.,]*?\d)(?:[.,](\d\d?))?$/;
const TIME = /^(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?(?:Z|[+-]\d\d(?::?\d\d)?)?$/i;

function amountOf(text: string): string | undefined {
  if (!/\p{Sc}/u.test(text)) return undefined;
  const [, sign, whole, fraction = "0"] = MONEY.exec(text.replace(/[\p{Sc}\s]/gu, "")) ?? [];
  return whole && `${sign}${whole.replace(/\D/g, "")}.${fraction}`;
}

function timeOf(text: string): string | undefined {
  const [, hour, minute, second = "0", half] = TIME.exec(text) ?? [];
  if (hour === undefined) return undefined;
  const hours = half ? (Number(hour) % 12) + (half.toLowerCase() === "pm" ? 12 : 0) : Number(hour);
  return `${hours}:${minute}:${Number(second)}`;
}

/** An index key that is equal for any two values that `same` or `resembles` could accept. */
export function roughTokenOf(value: Json): string {
  if (typeof value !== "string" || value.length > LONGEST) return tokenOf(value);
  return tokenOf(amountOf(value) ?? timeOf(value) ?? value.replace(PADDED, "$1$2"));
}

/**
 * Whether the stored value may be the sent amount of money, time of day or numeric key in another spelling. Leading
 * zeros are ignored only in a key.
 */
export function resembles(sent: Json, stored: Json, isKey: boolean): boolean {
  if (roughTokenOf(sent) !== roughTokenOf(stored)) return false;
  if (typeof stored === "string") return stored.length <= LONGEST && (amountOf(stored) ?? timeOf(stored)) !== undefined;
  return isKey && typeof stored === "number";
}
