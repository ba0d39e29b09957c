import { createHmac } from "node:crypto";
import { messageOf } from "../base/errors.ts";
import type { AgentSpec } from "../base/spec.ts";
import { namedAccess } from "../ledger/access.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { hasUnsentNotices, markSent, type Notice, takeNotices } from "../ledger/notices.ts";

type Webhook = NonNullable<AgentSpec["notify"]>;

const TIMEOUT_MS = 5_000;

/**
 * Sends an agent's unsent notices, each at least once, and gives the reason for each that failed. A failed one is sent
 * again by whichever process next calls this, after a growing pause.
 */
export async function sendNotices(ledger: Ledger, agent: string, webhook: Webhook | undefined): Promise<string[]> {
  if (!webhook || !(await ledger.read(() => hasUnsentNotices(agent)))) return [];
  const access = namedAccess(`notices/${agent}`, false);
  const notices = await ledger.transact(access, () => takeNotices(agent));
  const failures = await Promise.all(notices.map((notice) => post(webhook, notice)));
  const sent = notices.filter((_, index) => failures[index] === undefined).map(({ id }) => id);
  if (sent.length > 0) await ledger.transact(access, () => markSent(sent));
  return failures.filter((failure) => failure !== undefined);
}

async function post({ url, secretEnv }: Webhook, { id, body }: Notice): Promise<string | undefined> {
  try {
    const headers = { "content-type": "application/json", ...signatureHeaders(id, body, process.env[secretEnv]) };
    const response = await fetch(url, {
      method: "POST",
      headers,
      body,
      redirect: "error",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    await response.body?.cancel();
    return response.ok ? undefined : `it answered ${response.status}`;
  } catch (error) {
    // A webhook's URL is often its only secret.
    return messageOf(error instanceof Error && error.cause ? error.cause : error).replaceAll(url, "its URL");
  }
}

/** Headers of the Standard Webhooks scheme, so that its libraries can check them. */
function signatureHeaders(noticeId: string, body: string, secret: string | undefined): Record<string, string> {
  const id = Buffer.from(noticeId).toString("base64url");
  const timestamp = String(Math.floor(Date.now() / 1000));
  const headers = { "webhook-id": id, "webhook-timestamp": timestamp };
  if (!secret) return headers;
  const key = secret.startsWith("whsec_") ? Buffer.from(secret.slice("whsec_".length), "base64") : secret;
  return {
    ...headers,
    "webhook-signature": `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64")}`,
  };
}
