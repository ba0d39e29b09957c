import type { ComponentChildren, VNode } from "preact";
import type { Tone } from "../../src/base/html/tones.ts";
import type { ApiError, Reading } from "../api.ts";
import { type BadgeText, fromNow, visible } from "../words.ts";

interface Parent {
  readonly children?: ComponentChildren;
}

export function Badge({ tone, word }: BadgeText): VNode {
  return <span class={`badge ${tone}`}>{word}</span>;
}

export function Notice({ tone, children }: Parent & { readonly tone: Tone }): VNode {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : undefined}>
      {children}
    </div>
  );
}

export function Empty({ title, children }: Parent & { readonly title: string }): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

export function When({ time }: { readonly time: string }): VNode {
  return (
    <time dateTime={time} title={time}>
      {fromNow(time)}
    </time>
  );
}

/** One of the server's sentences, with what it puts in backticks set as code. */
export function Prose({ text }: { readonly text: string }): VNode {
  const parts = visible(text.replace("\nhelp: ", ". Help: ")).split("`");
  return <span class="prose">{parts.map((part, at) => (at % 2 === 1 ? <code key={at}>{part}</code> : part))}</span>;
}

export function Problem({ error }: { readonly error: ApiError }): VNode {
  return (
    <Notice tone="bad">
      <Prose text={error.message} />
    </Notice>
  );
}

/** What a reading gave, or why there is nothing to show yet. */
export function Loaded<T>({
  reading: { data, error },
  children,
}: {
  readonly reading: Reading<T>;
  readonly children: (data: T) => ComponentChildren;
}): VNode {
  if (data !== undefined) {
    // The shell says it once when the server has gone.
    return (
      <>
        {error && error.code !== "unreachable" && <Problem error={error} />}
        {children(data)}
      </>
    );
  }
  if (error && error.code !== "in_progress") return <Problem error={error} />;
  return (
    <p class="loading" role="status">
      {error ? "Reading this release's runs. There are many, so the first time takes a while…" : "Loading…"}
    </p>
  );
}

export function Heading({ title, children }: Parent & { readonly title: string }): VNode {
  return (
    <div class="heading">
      <h1>{title}</h1>
      <div class="controls">{children}</div>
    </div>
  );
}

export function NoRuns(): VNode {
  return (
    <Empty title="No runs yet">
      Run the agent through the gate, or load recorded work with <code>shadowgate import runs</code>.
    </Empty>
  );
}
