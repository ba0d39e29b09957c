import { CelScalar, celFunc, celMethod, objectType } from "@bufbuild/cel";
import { create, fromJson } from "@bufbuild/protobuf";
import { type Timestamp, TimestampSchema } from "@bufbuild/protobuf/wkt";

// These replace the library's own, which pass through the host's time zone, take the hour after midnight for the next
// day, read 30 February as a day in March, and count `timestamp(int)` in milliseconds.

const { INT, STRING } = CelScalar;
const TIMESTAMP = objectType(TimestampSchema);
const DAY_MS = 86_400_000;
const FIRST_SECOND = -62_135_596_800n;
const LAST_SECOND = 253_402_300_799n;
const OFFSET = /^([+-]?)([01]\d|2[0-3]):([0-5]\d)(?::(\d\d))?$/;

/** Each reads a date whose UTC fields show the wall clock. */
const FIELDS: Readonly<Record<string, (clock: Date) => number>> = {
  getFullYear: (clock) => clock.getUTCFullYear(),
  getMonth: (clock) => clock.getUTCMonth(),
  getDate: (clock) => clock.getUTCDate(),
  getDayOfMonth: (clock) => clock.getUTCDate() - 1,
  getDayOfWeek: (clock) => clock.getUTCDay(),
  getDayOfYear: (clock) => (clock.getTime() - new Date(clock).setUTCMonth(0, 1)) / DAY_MS,
  getHours: (clock) => clock.getUTCHours(),
  getMinutes: (clock) => clock.getUTCMinutes(),
  getSeconds: (clock) => clock.getUTCSeconds(),
  getMilliseconds: (clock) => clock.getUTCMilliseconds(),
};

export const TIME_FUNCTIONS = [
  celFunc("timestamp", [STRING], TIMESTAMP, parseTimestamp),
  celFunc("timestamp", [INT], TIMESTAMP, (seconds) => {
    if (seconds < FIRST_SECOND || seconds > LAST_SECOND) throw new Error("a timestamp in seconds is out of range");
    return create(TimestampSchema, { seconds });
  }),
  ...Object.entries(FIELDS).flatMap(([name, field]) => [
    celMethod(name, TIMESTAMP, [], INT, function () {
      return BigInt(field(wallClock(this.message, "00:00")));
    }),
    celMethod(name, TIMESTAMP, [STRING], INT, function (zone) {
      return BigInt(field(wallClock(this.message, zone)));
    }),
  ]),
];

function parseTimestamp(text: string): Timestamp {
  const timestamp = fromJson(TimestampSchema, text);
  const written = text.slice(0, "2030-01-31T00:00:00".length);
  if (!new Date(`${written}Z`).toISOString().startsWith(written)) {
    throw new Error("a timestamp names a day or an hour that does not exist");
  }
  return timestamp;
}

function wallClock({ seconds, nanos }: Timestamp, zone: string): Date {
  const instant = Number(seconds) * 1000 + Math.floor(nanos / 1e6);
  const offset = OFFSET.exec(/^[a-z]/i.test(zone) ? offsetIn(zone, instant) : zone);
  if (!offset) throw new Error("a time zone must be a name such as `Europe/Paris` or an offset such as `+01:00`");
  const [, sign, hours, minutes, rest = 0] = offset;
  const ahead = (Number(hours) * 3600 + Number(minutes) * 60 + Number(rest)) * 1000;
  return new Date(sign === "-" ? instant - ahead : instant + ahead);
}

/** Cached, since a formatter is slow to build. Only real time zones get one, so there are a few hundred at most. */
const formats = new Map<string, Intl.DateTimeFormat>();

function offsetIn(zone: string, instant: number): string {
  const key = zone.toLowerCase();
  const format = formats.get(key) ?? new Intl.DateTimeFormat("en-US", { timeZone: zone, timeZoneName: "longOffset" });
  formats.set(key, format);
  const name = format.formatToParts(instant).find(({ type }) => type === "timeZoneName")?.value ?? "";
  return name === "GMT" ? "00:00" : name.replace("GMT", "");
}
