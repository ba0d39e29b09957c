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
