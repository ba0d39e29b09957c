import { invalid, quoted } from "../input.ts";

export type DateOrder = "dmy" | "mdy";

const MONTHS = "january february march april may june july august september october november december".split(" ");
const WEEKDAY = /^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? /;
const TIME = /(t|,? (at )?)\d\d?:\d\d(:\d\d([.,]\d+)?)?\s?([ap]m)?\s?(z|utc|gmt)?([+-]\d\d(:?\d\d)?)?$/;

/** The day that a cell's text names, as `2030-01-31`. A time of day is dropped. */
export function dateOf(text: string, order?: DateOrder): string {
  const bare = text.toLowerCase().replace(WEEKDAY, "").replace(TIME, "");
  const words =
    /^(\d{4})(\d\d)(\d\d)$/.exec(bare)?.slice(1) ?? bare.replace(/(?<=\d)(st|nd|rd|th)\b/, "").split(/[\s,./-]+/);
  const [day, other] = new Set(words.length === 3 ? readings(words, order).filter(isRealDay) : []);
  if (day === undefined) {
    throw invalid(
      `${quoted(text)} is not a date${order ? ` in the order ${order}` : ""}`,
      "write it with a four-digit year, such as `2030-01-31`",
    );
  }
  if (other !== undefined) {
    throw invalid(
      `${quoted(text)} could be ${day} or ${other}`,
      "say which with `--date-order dmy` or `--date-order mdy`",
    );
  }
  return day;
}

function readings([first = "", second = "", third = ""]: readonly string[], order?: DateOrder): string[] {
  if (first.length === 4 && /^\d/.test(first)) return [iso(first, second, third)];
  const [dmy, mdy] = [iso(third, second, first), iso(third, first, second)];
  const monthIsNamed = /[a-z]/.test(first + second);
  return order === undefined || monthIsNamed ? [dmy, mdy] : [{ dmy, mdy }[order]];
}

function iso(year: string, month: string, day: string): string {
  const named = month.length >= 3 ? MONTHS.findIndex((name) => name.startsWith(month)) + 1 : month;
  return `${year}-${String(named).padStart(2, "0")}-${day.padStart(2, "0")}`;
}

function isRealDay(day: string): boolean {
  return /^\d{4}-\d\d-\d\d$/.test(day) && new Date(day).toJSON()?.startsWith(day);
}
