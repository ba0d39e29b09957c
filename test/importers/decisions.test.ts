import fc from "fast-check";
import { strFromU8, strToU8, unzipSync, zipSync } from "fflate";
import { describe, expect, test } from "vitest";
import writeWorkbook from "write-excel-file/node";
import { loadConfig } from "../../src/config/load.ts";
import { dateOf } from "../../src/importers/tables/dates.ts";
import { Mapping } from "../../src/importers/tables/mapping.ts";
import { numberOf } from "../../src/importers/tables/numbers.ts";
import { decisionsIn, jsonLines } from "./read.ts";

const refund = (order_id: string, amount: number) => ({ tool: "issue_refund", args: { order_id, amount } });
const deny = (order_id: string) => ({ tool: "deny_request", args: { order_id } });

const HEADER = "case,tool,order_id,amount\n";
const ROWS =
  "007,issue_refund,0017,1234.5\n008,deny_request,B2,\n007,issue_refund,C3,40\n009,escalate,D4,\n010,none,,\n";
const CLEAN = HEADER + ROWS;
const DECIDED = {
  "007": [refund("0017", 1234.5), refund("C3", 40)],
  "008": [deny("B2")],
  "009": [{ tool: "escalate", args: {} }],
  "010": [],
};

const csv = (text: string | Uint8Array, options = {}, undecided: string[] = []) =>
  decisionsIn({ "d.csv": text }, options, undecided);

async function xlsx(sheets: Record<string, unknown[][]>, options = {}) {
  const cell = (value) => (value instanceof Date ? { value, format: "dd/mm/yyyy" } : value);
  const content = Object.entries(sheets).map(([sheet, rows]) => ({ sheet, data: rows.map((row) => row.map(cell)) }));
  return decisionsIn({ "d.xlsx": await writeWorkbook(content).toBuffer() }, options);
}

describe("decisions as JSON", () => {
  const records = Object.entries(DECIDED).map(([id, actions]) => ({ case: id, actions }));

  test("may be lines or an array, and may repeat a line", async () => {
    expect(await decisionsIn({ "d.jsonl": jsonLines([...records, records[0]]) })).toEqual(DECIDED);
    expect(await decisionsIn({ "d.json": JSON.stringify(records, null, 2) })).toEqual(DECIDED);
  });
});

describe("a table", () => {
  test.each([
    ["nothing unusual", CLEAN],
    ["a byte-order mark and CRLF", `\uFEFF${CLEAN.replaceAll("\n", "\r\n")}`],
    ["CR alone", CLEAN.replaceAll("\n", "\r")],
    ["semicolons and decimal commas", CLEAN.replaceAll(",", ";").replace("1234.5", "1.234,50")],
    ["tabs", CLEAN.replaceAll(",", "\t")],
    ["a `sep=` line", `sep=~\n${CLEAN.replaceAll(",", "~")}`],
    ["a currency sign and thousands", CLEAN.replace("1234.5", '"$1,234.50"')],
    ["an exponent and full-width digits", CLEAN.replace("1234.5", "1.2345E+03").replace(",40", ",４０")],
    ["spaces after commas", CLEAN.replaceAll(",", ", ").replace("B2", '"B2"')],
    [
      "headers and tools as people write them",
      ` Case ,TOOL,Order ID,Amount\n${ROWS.replace("deny_request", "Deny request")}`,
    ],
    ["title rows", `Refunds, January,,\nCase,all\n\n${CLEAN}`],
    ["empty rows and columns", `,${CLEAN.replaceAll("\n", ",,\n,,,,,,\n\n,")}`],
    ["a delimiter after each row", HEADER + ROWS.replaceAll("\n", ",\n")],
    ["a total and a footnote", `${CLEAN}Total,,,1274.5\nExported on 31 January\n`],
    ["the header again", `${HEADER}${ROWS.replace("009", `${HEADER}009`)}`],
    ["`-` for blank", CLEAN.replace("010,none,,", "010,none,-,-")],
    ["ids guarded from the spreadsheet", CLEAN.replace("0017", '"=""0017"""').replace("008", "'008")],
  ])("with %s gives the same decisions", async (_, text) => {
    expect(await csv(text)).toEqual(DECIDED);
  });

  test("is read in the encoding that is named", async () => {
    expect(await csv(Buffer.from(`\uFEFF${CLEAN}`, "utf16le"), { encoding: "utf-16le" })).toEqual(DECIDED);
    const windows = Buffer.from(`${HEADER}1,issue_refund,\xe9,\x8040\n`, "latin1");
    expect(await csv(windows, { encoding: "windows-1252" })).toEqual({ 1: [refund("é", 40)] });
    await expect(csv(windows)).rejects.toThrow("--encoding windows-1252");
  });

  test("is typed by the tool's arguments", async () => {
    expect(
      await csv('case,tool,day,seats,paid,legs\n1,rebook,31 Jan 2030,2,Yes,"[""A""]"\n2,rebook,2030-02-01,N/A,-,\n'),
    ).toEqual({
      1: [{ tool: "rebook", args: { day: "2030-01-31", seats: 2, paid: true, legs: ["A"] } }],
      2: [{ tool: "rebook", args: { day: "2030-02-01" } }],
    });
  });

  test.each([
    ['011,issue_refund,E5,"1,234"', /`1,234` could be 1234 or 1.234\nhelp: .*--decimal/],
    ["011,issue_refund,E5,1,234", /5 cells, but the header has 4/],
    ["011,issue_refund,E5,forty", /amount: `forty` is not a number/],
    ["011,issue_refund,E5,", /`amount` is blank/],
    ["011,issue_refund,E5,9007199254740993", /too large to hold exactly/],
    ["011,issue_refund,1.2E+11,4", /`1.2E\+11` is a long number whose last digits/],
    ["1.2E+11,escalate,,", /`1.2E\+11` is a long number/],
    ["011,deny_request,#REF!,", /a spreadsheet's error/],
    ["011,issue_refnd,E5,4", /did you mean `issue_refund`/],
    ["011,,E5,4", /--action =none/],
    [",issue_refund,E5,4", /`case` is blank/],
    ["011,untyped,E5,4", /`untyped` has no `args`/],
    ["011,rebook,E5,4", /--column "day=HEADER"/],
    ['011,deny_request,"E5\n012,deny_request,F6\n013,deny_request,5" tall,', /check this row's quotes/],
    ['011,deny_request,"E5', /check this row's quotes/],
  ])("names the line and cause of the row %s", async (row, message) => {
    const reading = csv(`${CLEAN.replace("D4", '"D\n4"')}${row}\n`);
    await expect(reading).rejects.toThrow("d.csv:8  ");
    await expect(reading).rejects.toThrow(message);
  });

  test.each([
    ["ticket;action\n1;escalate\n", {}, /columns seem to be `ticket`, `action`; .*--column "case=HEADER"/],
    ["case,action\n1,escalate\n", {}, /has no column `tool`/],
    ["case,tool,amount,Amount\n", {}, /`amount`, `Amount` have the same name/],
    [HEADER, {}, /no rows/],
    ["", {}, /is empty/],
    [HEADER + "1,none,,\n".repeat(500_000), {}, /larger than 500000 lines/],
    [`${HEADER}1,issue_refund,A,$4\n2,issue_refund,B,€4\n`, {}, /is in €, but an earlier row is in \$/],
    [CLEAN, { column: [["note", "Amuont"]] }, /no column `Amuont`\nhelp: did you mean `amount`/],
    [CLEAN, { scale: [["order_id", 100]] }, /not an argument declared as a number/],
    [CLEAN, { tool: "issue_refund" }, /`--tool` would overrule/],
  ])("is refused with the cause (%#)", async (text, options, message) => {
    await expect(csv(text, options)).rejects.toThrow(message);
  });

  test("warns of each row and column that it leaves out", async () => {
    const warnings: string[] = [];
    await csv("case,tool,Notes\n1,escalate,late\nTotal,,1\n", { warn: (text) => warnings.push(text) });
    expect(warnings).toEqual([expect.stringMatching(/d\.csv:3 .*`Total`/), expect.stringContaining("`Notes`")]);
  });
});

describe("an export", () => {
  test("is mapped by its own column names, words and units", async () => {
    const text = "Ticket;Status;Order;Cents\n1;Paid;A;1.999\n2;Declined;B;\n3;Open;C;\n4;;D;\n";
    const options = {
      column: Object.entries({ case: "Ticket", tool: "Status", order_id: "Order", amount: "Cents" }),
      action: Object.entries({ paid: "issue_refund", declined: "deny_request", open: "skip", "": "none" }),
      scale: [["amount", 0.01]],
      decimal: "comma",
    };
    expect(await csv(text, options)).toEqual({ 1: [refund("A", 19.99)], 2: [deny("B")], 4: [] });
  });

  test("may name an action for which the agent has no tool", async () => {
    const decisions = await csv("case,tool\n1,Voucher\n", { action: [["Voucher", "give_voucher"]] });
    expect(decisions).toEqual({ 1: [{ tool: "give_voucher", args: {} }] });
  });

  const refunds = "Order,amount\nA,40\nA,5\nZ,9\n";
  const joined = (tickets: string, options = {}, payments = refunds) =>
    decisionsIn(
      { "refunds.csv": payments, "tickets.csv": tickets },
      { tool: "issue_refund", on: ["Order", "order_id"], ...options },
    );

  test("of payments is joined to the tickets, and one with no payment means what `absent` says", async () => {
    const warnings: string[] = [];
    const decisions = await joined("case,order_id,tool\n1,A,\n2,B,\n3,C,escalate\n", {
      absent: "deny_request",
      warn: (text) => warnings.push(text),
    });
    expect(decisions).toEqual({
      1: [refund("A", 40), refund("A", 5)],
      2: [deny("B")],
      3: [{ tool: "escalate", args: {} }],
    });
    expect(warnings).toEqual([expect.stringContaining("join no case: `Z`")]);
  });

  test.each([
    ["case,order_id\n1,A\n2,B\n", refunds, /tickets\.csv:3 .* has no row .*\nhelp: .*--absent/],
    ["case,order_id\n1,A\n2,A\n", refunds, /`A` joins both .*tickets\.csv:2 and .*tickets\.csv:3/],
    ["case,order_id\n1,Q\n", refunds, /no `Order` is in both files/],
    ["case,order_id\n1,A\n2,017\n", `${refunds}17,3\n`, /`17` where the other has `017`/],
    ["case,order_id,amount\n1,A,99\n", refunds, /`amount` is `40` here, but `99` at/],
    ["case,order_id,tool\n1,A,escalate\n", refunds, /stands for `escalate`, which `--tool` would overrule/],
  ])("is not joined by guesswork (%#)", async (tickets, payments, message) => {
    await expect(joined(tickets, {}, payments)).rejects.toThrow(message);
  });

  test("with no second file speaks for the undecided cases that it has no row for", async () => {
    const text = "case,order_id,amount\n1,A,40\n";
    const options = { tool: "issue_refund", absent: "close_ticket" };
    expect(await csv(text, options, ["1", "2"])).toEqual({
      1: [refund("A", 40)],
      2: [{ tool: "close_ticket", args: {} }],
    });
    await expect(csv(text, { ...options, absent: "deny_request" }, ["2"])).rejects.toThrow(
      /needs `order_id`.*\nhelp: .*--join/,
    );
    await expect(csv(text, options, ["T-1"])).rejects.toThrow("every run would count as absent");
    await expect(csv(text, options, ["001"])).rejects.toThrow("`1` where the other has `001`");
  });
});

describe("a workbook", () => {
  const header = ["Case", "Tool", "Order ID", "Amount", "Day"];

  test("gives numbers and dates as they are stored, whatever the decimal mark", async () => {
    const rows = [
      ["January"],
      [],
      header,
      [1001, "issue_refund", "0017", 1.234],
      ["007", "issue_refund", 17, 0.1 + 0.2],
      [3, "rebook", null, null, new Date("2030-02-01")],
    ];
    expect(await xlsx({ Notes: [["Read me"]], Data: rows }, { decimal: "comma" })).toEqual({
      1001: [refund("0017", 1.234)],
      "007": [refund("17", 0.3)],
      3: [{ tool: "rebook", args: { day: "2030-02-01" } }],
    });
  });

  test("with several tables needs to be told which", async () => {
    const sheets = { Jan: [header, [1, "none"]], Feb: [header, [2, "none"]] };
    await expect(xlsx(sheets)).rejects.toThrow(/`Jan`, `Feb` could each be the table\nhelp: .*--sheet/);
    expect(await xlsx(sheets, { sheet: ["Feb"] })).toEqual({ 2: [] });
    expect(await xlsx(sheets, { sheet: ["Jan", "Feb"] })).toEqual({ 1: [], 2: [] });
  });

  test("refuses an id that was stored as a rounded number", async () => {
    await expect(xlsx({ Jan: [header, [1, "deny_request", 4_111_111_111_111_110]] })).rejects.toThrow(
      /d\.xlsx\[Jan\]:2 .*last digits/,
    );
  });

  /** A workbook with one part's XML edited, as another program would have written it. */
  async function edited(row: unknown[], part: string, from: RegExp, to: string) {
    const data = [["case", "tool", "day", "seats"], row];
    const parts = unzipSync(await writeWorkbook([{ sheet: "S", data }]).toBuffer());
    const xml = strFromU8(parts[part]);
    expect(xml).toMatch(from);
    return decisionsIn({ "d.xlsx": zipSync({ ...parts, [part]: strToU8(xml.replace(from, to)) }) });
  }
  const day = { value: new Date("2030-02-01"), format: "dd/mm/yyyy" };

  test("refuses an error cell, even for an optional argument", async () => {
    const cell = '<c r="D2" t="e"><v>#REF!</v></c>';
    const reading = edited([1, "rebook", day, 2], "xl/worksheets/sheet1.xml", /<c r="D2".*?<\/c>/, cell);
    await expect(reading).rejects.toThrow(/:2 {2}seats: `#REF!`/);
  });

  test.each(["1", "true"])("counts its days from 1904 when `date1904` is %s", async (flag) => {
    const properties = `<workbookPr date1904="${flag}"/><sheets>`;
    const decided = await edited([1, "rebook", day], "xl/workbook.xml", /(<workbookPr\s*\/>.*)?<sheets>/, properties);
    expect(decided[1][0].args.day).toBe("2034-02-02");
  });

  test("that is not one is refused", async () => {
    await expect(decisionsIn({ "d.xlsx": CLEAN })).rejects.toThrow("cannot be read");
  });
});

describe("a number", () => {
  const LOCALES = {
    "en-US": "point",
    "en-IN": "point",
    "de-CH": "point",
    "de-DE": "comma",
    "fr-FR": "comma",
    "sv-FI": "comma",
    "pt-BR": "comma",
    "nl-NL": "comma",
  };

  test("in any locale is read rightly, or is called ambiguous and then settled by its mark", () => {
    const styles = [
      {},
      { style: "currency", currency: "EUR" },
      { style: "currency", currency: "USD", currencySign: "accounting" },
      { style: "currency", currency: "GBP", currencyDisplay: "code" },
    ];
    const formats = Object.entries(LOCALES).flatMap(([locale, mark]) =>
      styles.map((style) => [new Intl.NumberFormat(locale, { ...style, maximumFractionDigits: 3 }), mark] as const),
    );
    fc.assert(
      fc.property(
        fc.constantFrom(...formats),
        fc.integer({ min: -1e7, max: 1e7 }),
        fc.constantFrom(1, 100, 1000),
        ([format, mark], units, divisor) => {
          const value = units / divisor;
          const text = format.format(value);
          expect(numberOf(text, mark)).toBe(value);
          let unaided;
          try {
            unaided = numberOf(text);
          } catch (error) {
            unaided = error.message;
          }
          expect(unaided).toBeOneOf([value, expect.stringContaining("could be")]);
        },
      ),
      { numRuns: 2_000 },
    );
  });

  test.each([
    "40k",
    "12%",
    "1,23,4",
    "4 0",
    "1.2.3",
    "0x10",
    "Infinity",
    "$",
    "--4",
    "4-5",
    "4 ABC",
    "50¢",
    "4$5",
    "1$234",
  ])("is not found in %s", (text) => {
    expect(() => numberOf(text)).toThrow("is not a number");
  });

  test("that contradicts the mark that was named is refused", () => {
    expect(() => numberOf("40.50", "comma")).toThrow("not a number with a decimal comma");
  });
});

describe("a date", () => {
  test.each([
    "2030-01-31",
    "2030/1/31",
    "20300131",
    "31/01/2030",
    "1/31/2030",
    "31.01.2030",
    "31-Jan-2030",
    "January 31st, 2030",
    "Thu, 31 Jan 2030",
    "2030-01-31T23:30:00-05:00",
    "1/31/2030 9:05 PM",
  ])("may be written %s", (text) => {
    expect(dateOf(text)).toBe("2030-01-31");
  });

  test("that reads two ways needs its order", () => {
    expect(() => dateOf("01/02/2030")).toThrow(/could be 2030-02-01 or 2030-01-02\nhelp: .*--date-order/);
    expect([dateOf("01/02/2030", "dmy"), dateOf("01/02/2030", "mdy"), dateOf("02/02/2030")]).toEqual([
      "2030-02-01",
      "2030-01-02",
      "2030-02-02",
    ]);
    expect(() => dateOf("01/31/2030", "dmy")).toThrow("not a date in the order dmy");
  });

  test.each(["2030-02-30", "31/01/30", "47514", "soon"])("is not found in %s", (text) => {
    expect(() => dateOf(text)).toThrow("is not a date");
  });
});

test("one `--scale` serves dollars and euros, and is refused for dollars and yen", () => {
  const tools = { pay: { args: { amount: "number", currency: "string" } } };
  const spec = loadConfig({ agents: { support: { tools } } }).agents.get("support");
  const mapping = new Mapping(spec, { scale: [["amount", 100]] });
  const read = (currency) => {
    const cells = new Map(Object.entries({ amount: "40", currency }));
    return mapping.argumentsOf({ place: "row", cells }, spec.tools.get("pay")).amount;
  };
  expect(["usd", "EUR"].map(read)).toEqual([4000, 4000]);
  expect(() => read("jpy")).toThrow("cannot fit both usd and jpy");
});
