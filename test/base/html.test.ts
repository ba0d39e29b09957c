import { expect, it } from "vitest";
import { html } from "../../src/base/html/markup.ts";

it("keeps values as text, between tags and in attributes", () => {
  const text = `<b class='x'>"&`;
  const escaped = "&lt;b class=&#39;x&#39;&gt;&quot;&amp;";
  expect(String(html`<p title="${text}">${text}</p>`)).toBe(`<p title="${escaped}">${escaped}</p>`);
});

it("nests templates and lists, and leaves out false and undefined but not zero", () => {
  expect(String(html`<ul>${["<", 0].map((item) => html`<li>${item}</li>`)}${false}${undefined}</ul>`)).toBe(
    "<ul><li>&lt;</li><li>0</li></ul>",
  );
});

it("spells out characters that would hide or reorder text", () => {
  expect(String(html`${"A\u200B17\u202E\u0000\n"}`)).toBe("A\\u200b17\\u202e\\u0000\n");
});
