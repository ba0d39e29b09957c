import type { ComponentChildren, VNode } from "preact";
import type { Json, JsonObject } from "../../src/base/json.ts";
import { counted } from "../../src/base/text.ts";
import { outlineOf } from "../../src/base/transcript.ts";
import type { ActionView } from "../../src/operations/schemas.ts";
import { actionBadge, visible } from "../words.ts";
import { Badge, Prose } from "./basics.tsx";

/** A value as JSON, so that 40 and "40" look different. */
function Value({ value }: { readonly value: unknown }): VNode {
  return <code class="value">{visible(JSON.stringify(value, null, 2) ?? "")}</code>;
}

function isTree(value: unknown): value is object {
  return typeof value === "object" && value !== null && Object.keys(value).length > 0;
}

/** Each leaf of a value, by its dotted path. */
function leavesOf(value: unknown, path: readonly string[]): [string, unknown][] {
  if (!isTree(value)) return [[path.join("."), value]];
  return Object.entries(value).flatMap(([key, child]) => leavesOf(child, [...path, key]));
}

/** Every argument in full, with those at the `marked` paths picked out. */
export function Fields({
  value,
  marked = [],
}: {
  readonly value: unknown;
  readonly marked?: readonly string[];
}): VNode {
  if (value === undefined) return <p class="note">The arguments were erased.</p>;
  if (JSON.stringify(value) === "{}") return <p class="note">No arguments</p>;
  const isUnder = (path: string, parent: string): boolean => `${path}.`.startsWith(`${parent}.`);
  const leaves = leavesOf(value, []);
  const absent = marked.filter((mark) => !leaves.some(([path]) => isUnder(path, mark)));
  return (
    <dl class="fields">
      {[...leaves, ...absent.map((path) => [path, undefined] as const)].map(([path, leaf], at) => {
        const shown = leaf === undefined ? <i>not given</i> : <Value value={leaf} />;
        return (
          <div key={at}>
            <dt>{visible(path)}</dt>
            <dd>{marked.some((mark) => isUnder(path, mark)) ? <mark>{shown}</mark> : shown}</dd>
          </div>
        );
      })}
    </dl>
  );
}

type ShownCall = Pick<ActionView, "summary" | "tool" | "args" | "facts" | "exposure">;

/** The summary is for reading. The arguments always follow it, since they are what is sent. */
export function Call({
  call,
  marked,
  isToolMarked,
}: {
  readonly call: ShownCall;
  readonly marked?: readonly string[];
  readonly isToolMarked?: boolean;
}): VNode {
  const name = <code class="tool">{visible(call.tool)}</code>;
  return (
    <div class="call">
      {call.summary !== undefined && <p class="gist">{visible(call.summary)}</p>}
      {isToolMarked ? <mark>{name}</mark> : name}
      <Fields value={call.args} marked={marked} />
      <Grounds call={call} />
    </div>
  );
}

/** What a call was judged on, beside its arguments. */
function Grounds({ call: { exposure, facts } }: { readonly call: ShownCall }): VNode | null {
  if (!exposure && !facts) return null;
  return (
    <div class="grounds">
      {Boolean(exposure) && <p class="note">Exposure {exposure}</p>}
      {Object.entries(facts ?? {}).map(([name, fact]) => (
        <div key={name}>
          <h4>
            Fact <code>{visible(name)}</code>
          </h4>
          <Outline value={fact} />
        </div>
      ))}
    </div>
  );
}

/** A list or an object that is longer than this starts folded. */
const INLINE_LENGTH = 60;

/** A record that the agent read, which may be large: its plain values, and then the rest folded. */
function Outline({ value: record }: { readonly value: Json }): VNode {
  if (!isTree(record)) return <Value value={record} />;
  if (Array.isArray(record)) return <Fields value={record} />;
  return (
    <dl class="fields outline">
      {outlineOf(record as JsonObject).map(([path, value], at) => (
        <div key={at}>
          <dt>{visible(path)}</dt>
          <dd>
            {isTree(value) && JSON.stringify(value).length > INLINE_LENGTH ? (
              <details>
                <summary class="note">
                  {counted(Object.keys(value).length, Array.isArray(value) ? "item" : "field")}
                </summary>
                <Value value={value} />
              </details>
            ) : (
              <code class="value">{visible(JSON.stringify(value))}</code>
            )}
          </dd>
        </div>
      ))}
    </dl>
  );
}

const PREVIEW_LENGTH = 200;

/** An action on one line, which opens to show all of it. */
export function ActionRow({
  action,
  lead,
  isOpen,
  children,
}: {
  readonly action: ActionView;
  readonly lead?: ComponentChildren;
  readonly isOpen?: boolean;
  readonly children?: ComponentChildren;
}): VNode {
  const { summary, tool, args, result, error, reason, diverged, approved_by } = action;
  return (
    <details class="action" open={isOpen}>
      <summary>
        {lead}
        {summary !== undefined && <span class="gist">{visible(summary)}</span>}
        <code class="tool">{visible(tool)}</code>
        {summary === undefined && (
          <code class="preview">{visible((JSON.stringify(args) ?? "").slice(0, PREVIEW_LENGTH))}</code>
        )}
        <Badge {...actionBadge(action)} />
      </summary>
      <div class="inside">
        {reason && <Prose text={reason} />}
        <div>
          <h4>Arguments</h4>
          <Fields value={args} />
        </div>
        <Grounds call={action} />
        {result !== undefined && (
          <div class="result">
            <h4>Result</h4>
            <Outline value={result} />
          </div>
        )}
        {error && <Prose text={error} />}
        {diverged && <p class="note">Read after a simulated write, so it does not show that write.</p>}
        {action.needs_approval && <p class="note">Live, it would have waited for approval.</p>}
        {approved_by && <p class="note">Approved by {approved_by}.</p>}
        {children}
      </div>
    </details>
  );
}
