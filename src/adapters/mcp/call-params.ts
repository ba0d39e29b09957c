import { ShadowgateError } from "../../base/errors.ts";
import { isObject, type Json, type JsonObject, kindOf } from "../../base/json.ts";
import { CALL, type Notification, type RpcRequest } from "./messages.ts";
import { plain } from "./numbers.ts";

const PARAMS = ["name", "arguments", "_meta", "task", "inputResponses", "requestState"];
const TASK_METHODS_WITHOUT_INPUT = ["tasks/get", "tasks/result", "tasks/list", "tasks/cancel"];

/** Whether a method is `tools/call`, or could be taken for it by a server that ignores case or punctuation. */
export function resemblesCall(method: string): boolean {
  return folded(method).replace(/[^a-z]/g, "") === "toolscall";
}

/** Whether a message is `tasks/update`, or any other that might give a task what it is waiting for. */
export function mayResumeTask({ method, params = {} }: RpcRequest | Notification): boolean {
  const isInert = TASK_METHODS_WITHOUT_INPUT.includes(method) && params.inputResponses === undefined;
  return /^[^a-z]*tasks/.test(folded(method)) && !isInert;
}

/** The task that a request names. No second key may name another to a server that ignores case. */
export function taskOf(params: JsonObject): Json | undefined {
  const keys = Object.keys(params).filter((key) => folded(key) === "taskid");
  return keys.length === 1 ? params.taskId : undefined;
}

/** The tool that a call names. It refuses whatever a server could read differently from the gate. */
export function toolOf(params: JsonObject): string {
  const { name, arguments: args = null } = params;
  if (typeof name !== "string") throw refused(`its \`name\` is ${kindOf(name)}`);
  if (plain(name) !== name) throw refused("its `name` is a number");
  if (args !== null && !isObject(args)) throw refused(`its \`arguments\` is ${kindOf(args)}`);
  const unknown = Object.keys(params).find((key) => !PARAMS.includes(key));
  if (unknown !== undefined) throw refused(`the gate cannot judge its ${JSON.stringify(unknown)}`);
  checkKeys(args);
  return name;
}

/** Some decoders match keys whatever their case: a rule would read `amount`, and the server `Amount`. */
function checkKeys(value: Json): void {
  if (typeof value !== "object" || value === null) return;
  const seen = new Map<string, string>();
  for (const key of isObject(value) ? Object.keys(value) : []) {
    if (key === "__proto__") throw refused("it has a key named `__proto__`");
    const twin = seen.get(folded(key));
    if (twin !== undefined)
      throw refused(`its keys ${JSON.stringify(twin)} and ${JSON.stringify(key)} differ only in case`);
    seen.set(folded(key), key);
  }
  for (const child of Object.values(value)) checkKeys(child);
}

/** Upper case first, so that `ſ` meets `s`. */
function folded(text: string): string {
  return text.toUpperCase().toLowerCase();
}

export function refused(why: string): ShadowgateError {
  return new ShadowgateError("invalid_input", `this \`${CALL}\` was not sent, because ${why}`);
}
