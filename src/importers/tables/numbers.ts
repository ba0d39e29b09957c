import { invalid, quoted } from "../input.ts";

export type DecimalMark = "point" | "comma";

const CURRENCY_CODES = new Set(Intl.supportedValuesOf("currency"));
const CURRENCY_SIGN = /(?:\b[A-Z]{1,2})?(?!¢)\p{Sc}(?:[A-Z]{2}\b)?/u;
const FULL_WIDTH = /[！-～]/g;
/** Thousands come in threes, or in India in twos before the last three. `_` stands for the mark between them. */
const PLAIN_OR_GROUPED = /^(\d*(\.\d*)?(e[+-]?\d+)?|([1-9]\d{0,2}(_\d{3})+|[1-9]\d?(_\d\d)+_\d{3})(\.\d*)?)$/i;
/** From this exponent up a spreadsheet shortens a number unasked, and saves only the digits that it shows. */
const SHORTENED = /e\+?0*(1[1-9]|[2-9]\d|\d{3,})$/i;

/** The number that a cell's text means. Text that the two decimal marks read differently is refused. */
export function numberOf(text: string, decimal?: DecimalMark): number {
  const { negative, digits } = withoutDecoration(text.replace(FULL_WIDTH, (wide) => wide.normalize("NFKC")));
  if (SHORTENED.test(digits)) throw lostDigits(text);
  const marks: DecimalMark[] = decimal ? [decimal] : ["point", "comma"];
  const [value, other] = new Set(marks.flatMap((mark) => read(digits, mark) ?? []));
  if (value === undefined)
    throw invalid(`${quoted(text)} is not a number${decimal ? ` with a decimal ${decimal}` : ""}`);
  if (other !== undefined) {
    throw invalid(
      `${quoted(text)} could be ${value} or ${other}`,
      "say which with `--decimal point` or `--decimal comma`",
    );
  }
  return negative && value !== 0 ? -value : value;
}

export function lostDigits(text: string): Error {
  const help = "export it again with this column formatted as text";
  return invalid(`${quoted(text)} is a long number whose last digits the spreadsheet has dropped`, help);
}

/** The currency sign or code that is written with an amount. */
export function currencyOf(text: string): string | undefined {
  const code = /(?<![A-Z])[A-Z]{3}(?![A-Z])/.exec(text)?.[0];
  return code !== undefined && CURRENCY_CODES.has(code) ? code : CURRENCY_SIGN.exec(text)?.[0];
}

/** How many decimals a currency's smallest unit has, by its code in either case or its sign. */
export function decimalsOf(currency: string): number | undefined {
  if (!CURRENCY_CODES.has(currency.toUpperCase())) {
    return CURRENCY_SIGN.test(currency) ? (/[¥￥₩₫]/.test(currency) ? 0 : 2) : undefined;
  }
  return new Intl.NumberFormat("en", { style: "currency", currency }).resolvedOptions().maximumFractionDigits;
}

function withoutDecoration(text: string): { negative: boolean; digits: string } {
  const marked = text
    .replace(currencyOf(text) ?? "¤", "¤")
    .replace(CURRENCY_SIGN, "¤")
    .replace("−", "-");
  const bare = marked.replace(/^([-+(\s]*)¤|¤([-)\s]*)$/, "$1$2").trim();
  const magnitude = [/^-(.*)$/, /^\((.*)\)$/, /^(.*\d)-$/].map((form) => form.exec(bare)?.[1]).find(Boolean);
  return { negative: magnitude !== undefined, digits: (magnitude ?? bare.replace(/^\+/, "")).trim() };
}

function read(digits: string, mark: DecimalMark): number | undefined {
  const marked = mark === "point" ? digits.replaceAll(",", "_") : digits.replaceAll(".", "_").replace(",", ".");
  const plain = marked.replace(/[\s'’]/g, "_");
  const value = Number(plain.replaceAll("_", ""));
  return /\d/.test(plain) && PLAIN_OR_GROUPED.test(plain) && Number.isFinite(value) ? value : undefined;
}
