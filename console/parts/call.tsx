import type { ComponentChildren, VNode } from "preact";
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

export function Call({
  call: { tool, args },
  marked,
  isToolMarked,
}: {
  readonly call: { readonly tool: string; readonly args?: unknown };
  readonly marked?: readonly string[];
  readonly isToolMarked?: boolean;
}): VNode {
  const name = <code class="tool">{visible(tool)}</code>;
  return (
    <div class="call">
      {isToolMarked ? <mark>{name}</mark> : name}
      <Fields value={args} marked={marked} />
    </div>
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
  const { tool, args, result, error, reason, diverged, approved_by } = action;
  return (
    <details class="action" open={isOpen}>
      <summary>
        {lead}
        <code class="tool">{visible(tool)}</code>
        <code class="preview">{visible((JSON.stringify(args) ?? "").slice(0, PREVIEW_LENGTH))}</code>
        <Badge {...actionBadge(action)} />
      </summary>
      <div class="inside">
        <div>
          <h4>Arguments</h4>
          <Fields value={args} />
        </div>
        {result !== undefined && (
          <div class="result">
            <h4>Result</h4>
            {isTree(result) ? <Fields value={result} /> : <Value value={result} />}
          </div>
        )}
        {[reason, error].map((text) => text && <Prose key={text} text={text} />)}
        {diverged && <p class="note">Read after a simulated write, so it does not show that write.</p>}
        {approved_by && <p class="note">Approved by {approved_by}.</p>}
        {children}
      </div>
    </details>
  );
}
