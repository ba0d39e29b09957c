import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ChatMessage, Turn } from "../../src/base/records.ts";
import { clipped } from "../../src/base/text.ts";
import { SPEAKERS, transcriptOf, wordsOf } from "../../src/base/transcript.ts";
import type { RunView } from "../../src/operations/evidence-schemas.ts";
import { visible } from "../words.ts";
import { ActionRow, Fields } from "./call.tsx";

/** With more reads than this, each starts folded. */
const READS_OPENED = 3;
/** The characters of a message that show until it is opened. Instructions are the same in every run, so less of them does. */
const FOLDED_LENGTH: Readonly<Record<ChatMessage["role"], number>> = { user: 700, assistant: 700, system: 100 };

/** Each turn's input, what was said and the calls, in order. */
export function Transcript({ run }: { readonly run: RunView }): VNode {
  const opensReads =
    run.messages.length === 0 && run.actions.filter(({ effect }) => effect === "read").length <= READS_OPENED;
  return (
    <section class="transcript">
      <h3>How it got there</h3>
      {transcriptOf(run).map((entry, at) => {
        if (entry.kind === "turn") return <TurnStart key={at} turn={entry} />;
        if (entry.kind === "message") return <Message key={at} message={entry} />;
        return <ActionRow key={at} action={entry.call} isOpen={opensReads && entry.call.effect === "read"} />;
      })}
      {run.actions.length === 0 && <p class="note">The agent made no call.</p>}
    </section>
  );
}

function TurnStart({ turn: { name, input, context } }: { readonly turn: Turn }): VNode {
  return (
    <div class="turn">
      {name !== "" && <h4>Turn {visible(name)}</h4>}
      {input && <Fields value={input} />}
      {context && <Fields value={{ context }} />}
    </div>
  );
}

function Message({ message: { role, content } }: { readonly message: ChatMessage }): VNode {
  const [isOpen, setOpen] = useState(false);
  const text = wordsOf(content);
  const start = clipped(role === "system" ? text.replace(/\s+/g, " ") : text, FOLDED_LENGTH[role]);
  return (
    <div class={`message ${role}`}>
      <h4>{SPEAKERS[role]}</h4>
      <p dir="auto">{visible(isOpen ? text : start)}</p>
      {start !== text && (
        <button type="button" class="link" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          {isOpen ? "Show less" : "Show all"}
        </button>
      )}
    </div>
  );
}
