import { type Browser, type BrowserContextOptions, chromium } from "playwright-core";
import { afterAll, onTestFinished } from "vitest";
import { program } from "./needs.ts";

const executablePath = process.env.CHROMIUM ?? program("chromium");

export const hasBrowser = executablePath !== undefined;

/** A headless Chromium for the enclosing suite. The result opens a page that closes with the test. */
export function useBrowser() {
  let browser: Promise<Browser> | undefined;
  afterAll(async () => (await browser)?.close());
  return async (options: BrowserContextOptions = {}) => {
    browser ??= chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
    const context = await (await browser).newContext(options);
    onTestFinished(() => context.close());
    return context.newPage();
  };
}
