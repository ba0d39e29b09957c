/** A number with thousands separators: to two decimals, or to four figures where that shows more. */
export function amount(value: number): string {
  return value.toLocaleString(
    "en-US",
    Math.abs(value) < 10 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 2 },
  );
}

/** "1 run", "2 runs". */
export function counted(count: number, noun: string): string {
  return `${amount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** A share as a percentage, with more decimals near 0% and 100%, where the last of them matters most. */
export function percent(share: number): string {
  return `${Number((share * 100).toFixed(share < 0.01 || share > 0.99 ? 4 : 1))}%`;
}

/** Text cut to a length, with an ellipsis where more followed. */
export function clipped(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}
