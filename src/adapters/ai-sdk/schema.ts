import { isDeepStrictEqual } from "node:util";
import type { FlexibleSchema, Schema } from "ai";
import { ShadowgateError } from "../../base/errors.ts";
import { asId } from "../../base/id.ts";
import { isObject, type Json } from "../../base/json.ts";
import type { Agent } from "../../gate/agent.ts";
import { parsedShapeOf } from "../../gate/schema/parsed-shape.ts";
import { computesDefault, hasDefault, needingDefaults } from "../computed-defaults.ts";
import { sampleOf } from "../sample.ts";
import type { AnsweredCall } from "./calls.ts";
import { asSchema, jsonSchema } from "./framework.ts";
import { resumedCalls } from "./watch.ts";

/** What the model sent, by the arguments that a schema made of it. The SDK gives a tool only the latter. */
const SENT = new WeakMap<object, unknown>();

export function sentAs(args: unknown): unknown {
  return (args instanceof Object ? SENT.get(args) : undefined) ?? args;
}

export function jsonSchemaOf(name: string, schema: FlexibleSchema | undefined): Json {
  const { jsonSchema } = asSchema(schema);
  if (!("then" in jsonSchema) || typeof jsonSchema.then !== "function") return jsonSchema as Json;
  throw new ShadowgateError("invalid_input", `a schema of \`${name}\` is a promise, so it cannot join the release`, {
    help: "await the schema before you make the tool",
  });
}

/**
 * `zodSchema(…)` converts its schema once and hides it, so a computed default's first value would join the release, and
 * each start would be a new one. Only parsing shows such a default, and by then the release is fixed.
 */
export async function hiddenDefaultError(name: string, given: FlexibleSchema | undefined): Promise<Error | undefined> {
  if (!given || "~standard" in given) return undefined;
  const [{ validate }, schema] = [asSchema(given), jsonSchemaOf(name, given)];
  if (!validate || !hasDefault(schema)) return undefined;
  const parse = async (): Promise<Json | undefined> => {
    const result = await validate(sampleOf(needingDefaults(schema), name));
    return result.success ? (result.value as Json) : undefined;
  };
  // A schema for which no sample can be made says nothing either way.
  if (!(await computesDefault(schema, () => parse().catch(() => undefined)))) return undefined;
  return new ShadowgateError(
    "invalid_input",
    `\`${name}\` has a computed default that would change the release at each start`,
    {
      help: "give `inputSchema` the zod schema itself, with no `zodSchema(…)` round it",
    },
  );
}

/** The shape of the arguments that a tool gets. */
export function shapeOf(name: string, schema: FlexibleSchema | undefined): Json {
  return schema && asSchema(schema).validate ? parsedShapeOf(schema) : jsonSchemaOf(name, schema);
}

/**
 * A tool's input schema, which also remembers what it was given. On a resume the SDK parses that again, and drops the
 * call unless the result is the same. A computed value never is, so the first result is given back if it is sound.
 */
export function remembering(agent: Agent, name: string, original: FlexibleSchema | undefined): Schema {
  const schema = asSchema(original);
  const validate: NonNullable<Schema["validate"]> = schema.validate ?? ((value) => ({ success: true, value }));

  /** A client may have edited the history. So it must be what the ledger has, or what the model could have sent. */
  async function isSound({ callId, sent, input }: AnsweredCall, fresh: unknown): Promise<boolean> {
    const recorded = (await agent.activeRun?.calls({ tool: name, call_id: asId(callId ?? "") })) ?? [];
    if (recorded.some(({ args }) => isDeepStrictEqual(args, input))) return true;
    const again = await validate(structuredClone(input));
    return again.success && isDeepStrictEqual(again.value, input) && agreeOn(sent, fresh, input);
  }

  return jsonSchema(() => schema.jsonSchema, {
    async validate(sent) {
      const result = await validate(sent);
      if (!result.success) return result;
      const resumed = resumedCalls(agent);
      const call = resumed.find((each) => each.isApproved && each.tool === name && isDeepStrictEqual(each.sent, sent));
      if (call) resumed.splice(resumed.indexOf(call), 1);
      const value = call && (await isSound(call, result.value)) ? structuredClone(call.input) : result.value;
      if (value instanceof Object) SENT.set(value, sent);
      return { success: true, value };
    },
  });
}

/** Whether two parses of some arguments differ only in what those left out. */
function agreeOn(sent: unknown, left: unknown, right: unknown): boolean {
  if (!(sent instanceof Object && left instanceof Object && right instanceof Object)) return Object.is(left, right);
  if (!isObject(left) && Object.keys(left).length !== Object.keys(right).length) return false;
  return Object.entries(sent).every(([key, value]) => agreeOn(value, Reflect.get(left, key), Reflect.get(right, key)));
}
