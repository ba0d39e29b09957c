import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useEvent } from "../events.ts";
import { useTask } from "../task.ts";
import { Problem } from "./basics.tsx";

const ASKED = "shadowgate:asked";

interface Question {
  readonly title: string;
  readonly body: ComponentChildren;
  readonly button: string;
  readonly isDangerous?: boolean;
  /** The label of a line of text to keep with it. */
  readonly field?: string;
  /** What to add if it fails. */
  readonly ifFailed?: ComponentChildren;
  /** Does it, and gives the words that say so. */
  readonly act: (text: string | undefined) => Promise<string>;
}

/** Asks before acting. The question is fixed as it was asked, so a list that moves underneath cannot change its subject. */
export function ask(question: Question): void {
  dispatchEvent(new CustomEvent(ASKED, { detail: question }));
}

const SAID_MS = 8_000;

export function Questions(): VNode {
  const [question, setQuestion] = useState<Question>();
  const [said, setSaid] = useState<string>();
  useEvent<CustomEvent<Question>>(ASKED, ({ detail }) => {
    setSaid(undefined);
    setQuestion(detail);
  });
  useLayoutEffect(() => {
    const timer = setTimeout(() => setSaid(undefined), SAID_MS);
    return () => clearTimeout(timer);
  }, [said]);
  return (
    <>
      {question && <Dialog question={question} onDone={setSaid} onClose={() => setQuestion(undefined)} />}
      <div role="status">{said && <p class="toast">{said}</p>}</div>
    </>
  );
}

function Dialog({
  question: { title, body, button, isDangerous, field, ifFailed, act },
  onDone,
  onClose,
}: {
  readonly question: Question;
  readonly onDone: (words: string) => void;
  readonly onClose: () => void;
}): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const text = useRef<HTMLInputElement>(null);
  const { isBusy, error, start } = useTask();
  useLayoutEffect(() => dialog.current?.showModal(), []);

  function submit(event: Event): void {
    event.preventDefault();
    start(async () => {
      onDone(await act(text.current?.value || undefined));
      dialog.current?.close();
    });
  }

  // While it is under way the dialog stays, because this is where a failure would show.
  return (
    <dialog
      ref={dialog}
      aria-labelledby="question"
      onClose={onClose}
      onCancel={(event) => isBusy && event.preventDefault()}
    >
      <form onSubmit={submit}>
        <h2 id="question">{title}</h2>
        {body}
        {field && (
          <label>
            {field} (optional)
            <input ref={text} autocomplete="off" />
          </label>
        )}
        {error && <Problem error={error} />}
        {error && ifFailed}
        <div class="buttons">
          <button type="button" disabled={isBusy} onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="submit" class={isDangerous ? "danger" : "primary"} aria-disabled={isBusy}>
            {isBusy ? "Waiting for the ledger…" : button}
          </button>
        </div>
      </form>
    </dialog>
  );
}
