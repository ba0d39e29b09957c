import { isList, isObject, type Json } from "./json.ts";

const INSTANT = /^(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d)(:\d\d)?(?:\.(\d+))?([Zz]|[+-]\d\d(?::?\d\d)?)$/;

/** The one spelling of a text: composed Unicode, and an instant in UTC. A time with no offset is no instant. */
export function textForm(text: string): string {
  return (text[4] === "-" ? instantForm(text) : undefined) ?? text.normalize("NFC");
}

function instantForm(text: string): string | undefined {
  const [, day, minute, second = ":00", fraction = "", offset = ""] = INSTANT.exec(text) ?? [];
  if (day === undefined) return undefined;
  const local = `${day}T${minute}${second}`;
  // `Date` would take 30 February for 2 March.
  if (new Date(`${local}Z`).toJSON()?.slice(0, 19) !== local) return undefined;
  const zone = offset.length === 1 ? "Z" : `${offset.slice(0, 3)}:${offset.length > 3 ? offset.slice(-2) : "00"}`;
  const utc: string | null = new Date(local + zone).toJSON();
  // The digits are kept as text, since a `Date` would drop microseconds.
  const digits = fraction.slice(0, fraction.split("").findLastIndex((digit) => digit !== "0") + 1);
  return utc?.replace(".000", digits && `.${digits}`);
}

/** The one spelling of a value: keys in order, no `null` fields, and each text in its one form. */
export function spellingOf(value: Json): string {
  if (isList(value)) return `[${value.map(spellingOf).join()}]`;
  if (!isObject(value)) return JSON.stringify(typeof value === "string" ? textForm(value) : value);
  let fields = "";
  for (const key of Object.keys(value).sort()) {
    const child = value[key] ?? null;
    if (child !== null) fields += `${fields && ","}${JSON.stringify(key)}${spellingOf(child)}`;
  }
  return `{${fields}}`;
}

/** Order 17 and order "17" are one order, so where one is looked for, text that spells a number is that number. */
export function withNumbers(value: Json): Json {
  if (typeof value === "string") return /^-?\d/.test(value) && String(Number(value)) === value ? Number(value) : value;
  if (isList(value)) return value.map(withNumbers);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, withNumbers(child)]));
}
