/** Markup that is safe to put in a page. Only `html` creates it, so a plain string is always escaped. */
class Markup {
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  toString(): string {
    return this.#text;
  }
}

export type Html = Markup;

/** What a template may hold. `false` and `undefined` give nothing, and a list gives its items in order. */
export type Content = Html | string | number | false | undefined | readonly Content[];

const ENTITIES: Readonly<Record<string, string>> = {
  "&": "&amp;",
  "<": "&lt;",
  ">": "&gt;",
  '"': "&quot;",
  "'": "&#39;",
};

/**
 * HTML's special characters, control characters, and those that reorder text or are invisible and so could hide a
 * difference.
 */
const UNSAFE = /[&<>"'\u200B\u202A-\u202E\u2060\u2066-\u2069\uFEFF]|[^\P{Cc}\n\t]/gu;

function escaped(character: string): string {
  return ENTITIES[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

function render(content: Content): string {
  if (content === false || content === undefined) return "";
  if (content instanceof Markup) return content.toString();
  if (typeof content === "object") return content.map(render).join("");
  return String(content).replace(UNSAFE, escaped);
}

/**
 * A template in which every value stays text, between tags or inside a quoted attribute.
 *
 * @example
 * html`<td>${action.tool}</td>`;
 */
export function html(markup: TemplateStringsArray, ...values: readonly Content[]): Html {
  return new Markup(markup.map((part, at) => part + render(values[at])).join(""));
}
