import { createHmac } from "node:crypto";
import { sha256 } from "../../base/digest.ts";
import { messageOf, ShadowgateError } from "../../base/errors.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { namedAccess } from "../../ledger/access.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { hasUnsentNotices, markSent, postponeNotices, takeNotices } from "../../ledger/queries/notices.ts";

type Webhook = NonNullable<AgentSpec["notify"]>;

/** How long the webhook has to answer. */
export const WEBHOOK_TIMEOUT_MS = 5_000;

/**
 * Sends an agent's unsent notices, each at least once, and gives the reason for each that failed. A failed one is sent
 * again by whichever process next calls this, after a growing pause. `timeLeft` is in milliseconds.
 */
export async function sendNotices(
  ledger: Ledger,
  agent: string,
  webhook: Webhook | undefined,
  timeLeft: () => number = countdown(WEBHOOK_TIMEOUT_MS),
): Promise<string[]> {
  if (!webhook) return [];
  const signing = signingOf(webhook);
  if (signing.problem !== undefined) return [signing.problem];
  const access = namedAccess(`notices/${agent}`, false);
  while (timeLeft() > 0 && (await ledger.read(() => hasUnsentNotices(agent)))) {
    const notices = await ledger.transact(access, () => takeNotices(agent));
    const timeout = Math.ceil(Math.max(0, Math.min(timeLeft(), WEBHOOK_TIMEOUT_MS)));
    const failures = await Promise.all(notices.map(({ body }) => post(webhook.url, body, signing.key, timeout)));
    const sent = notices.filter((_, index) => failures[index] === undefined).map(({ id }) => id);
    if (sent.length > 0) await ledger.transact(access, () => markSent(sent));
    else if (notices.length > 0) await ledger.transact(access, () => postponeNotices(agent));
    if (sent.length < notices.length) return failures.filter((failure) => failure !== undefined);
  }
  return [];
}

/** Gives the milliseconds that are left of a time that starts now. */
export function countdown(ms: number): () => number {
  const end = performance.now() + ms;
  return () => end - performance.now();
}

/** Refuses a secret that no receiver could check a signature with. */
export function checkSecret(webhook: Webhook | undefined): void {
  const problem = webhook && signingOf(webhook).problem;
  if (!problem) return;
  throw new ShadowgateError("invalid_config", problem, {
    help: "use the receiver's Standard Webhooks secret, or make one with `echo whsec_$(openssl rand -base64 32)`",
  });
}

/** The key as Standard Webhooks libraries read it: base64, with or without `whsec_`. No problem quotes the secret. */
function signingOf({ secretEnv }: Webhook): { key?: Buffer; problem?: string } {
  const secret = process.env[secretEnv];
  if (!secret) return {};
  const text = secret.replace(/^whsec_/, "");
  const key = Buffer.from(text, "base64");
  // Node decodes anything. The libraries refuse whatever does not encode back to itself.
  if (text !== "" && key.toString("base64") === text) return { key };
  const cause =
    text === ""
      ? "has only its prefix"
      : /\s/.test(text)
        ? "has a space or a line break"
        : "is not base64 with its padding";
  return { problem: `the webhook's secret in ${secretEnv} ${cause}, so no receiver could check a signature` };
}

async function post(url: string, body: string, key: Buffer | undefined, timeout: number): Promise<string | undefined> {
  try {
    const headers = { "content-type": "application/json", ...signatureHeaders(body, key) };
    const signal = AbortSignal.timeout(timeout);
    const response = await fetch(url, { method: "POST", headers, body, redirect: "error", signal });
    await response.body?.cancel();
    return response.ok ? undefined : `it answered ${response.status}`;
  } catch (error) {
    // A webhook's URL is often its only secret.
    return messageOf(error instanceof Error && error.cause ? error.cause : error).replaceAll(url, "its URL");
  }
}

/** Headers of the Standard Webhooks scheme, so that its libraries can check them. */
function signatureHeaders(body: string, key: Buffer | undefined): Record<string, string> {
  // A notice's own id is its event's position, which a ledger that was rolled back gives out again.
  const id = `msg_${sha256(body).slice(0, 32)}`;
  const timestamp = String(Math.floor(Date.now() / 1000));
  const headers = { "webhook-id": id, "webhook-timestamp": timestamp };
  if (!key) return headers;
  const signature = createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64");
  return { ...headers, "webhook-signature": `v1,${signature}` };
}
