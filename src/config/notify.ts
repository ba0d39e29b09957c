import { ShadowgateError } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import type { AgentSpec } from "../base/spec.ts";

const DEFAULT_SECRET_ENV = "SHADOWGATE_WEBHOOK_SECRET";

/** The webhook that a `notify` value names. No message quotes the URL, which is often a credential itself. */
export function webhookOf(notify: unknown): AgentSpec["notify"] {
  if (notify === undefined) return undefined;
  const { url, url_env, secret_env } = isObject(notify)
    ? notify
    : { url: notify, url_env: undefined, secret_env: null };
  if ((url === undefined) === (url_env === undefined)) throw invalid("`notify` needs either `url` or `url_env`");
  const address = typeof url_env === "string" ? variable(url_env) : url;
  if (typeof address !== "string" || !/^https?:\/\/\S+$/i.test(address) || !URL.canParse(address)) {
    throw invalid("the webhook of `notify` is not an http or https URL", "to read it from a variable, use `url_env`");
  }
  return { url: address, secretEnv: typeof secret_env === "string" ? secret_env : DEFAULT_SECRET_ENV };
}

function variable(name: string): string {
  const value = process.env[name];
  if (value) return value;
  throw invalid(`\`url_env\` names the variable ${name}, which is not set`, "set it to the webhook's URL");
}

function invalid(problem: string, help?: string): ShadowgateError {
  return new ShadowgateError("invalid_config", problem, { help });
}
