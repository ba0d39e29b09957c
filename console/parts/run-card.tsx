import { Fragment, type VNode } from "preact";
import { useState } from "preact/hooks";
import { OUTCOME_TONES } from "../../src/base/html/tones.ts";
import { counted } from "../../src/base/text.ts";
import { recordedCall, wordsOf } from "../../src/base/transcript.ts";
import { PEOPLE, RULINGS, type Ruling } from "../../src/base/words.ts";
import type { RunView } from "../../src/operations/evidence-schemas.ts";
import { change, pathOf, useApi } from "../api.ts";
import { useKeys } from "../events.ts";
import { useTask } from "../task.ts";
import { RULING_WORDS, shortId, visible } from "../words.ts";
import { Badge, Loaded, Notice, Problem, Prose, When } from "./basics.tsx";
import { Call } from "./call.tsx";
import { Transcript } from "./transcript.tsx";

const DENIALS_SHOWN = 5;

interface Props {
  readonly agent: string;
  readonly id: string;
  readonly onRuled?: (run: RunView) => void;
}

export function RunCard({ agent, id, onRuled }: Props): VNode {
  const path = pathOf(agent, `/runs/${encodeURIComponent(id)}`);
  const reading = useApi<RunView>(path);
  return (
    <article class="card run">
      <Loaded reading={reading}>
        {(run) => (
          <>
            <header>
              <h2>{visible(run.case)}</h2>
              <Badge tone={run.outcome ? OUTCOME_TONES[run.outcome] : "info"} word={run.outcome ?? "live"} />
              <span class="note">
                <When time={run.at} /> · release <code>{shortId(run.release)}</code>
              </span>
            </header>
            {run.error && <Notice tone="warn">The run ended with an error: {visible(run.error)}</Notice>}
            {run.differences.length === 0 && <Wordings run={run} />}
            {run.erased ? <p class="note">This case was erased.</p> : <Sides run={run} />}
            {run.differences.length > 0 && <Wordings run={run} />}
            <Denials run={run} />
            <Transcript run={run} />
            {!run.erased && <Rulings run={run} path={path} onRuled={onRuled} />}
          </>
        )}
      </Loaded>
    </article>
  );
}

function Sides({ run: { differences, against, decision, mode, actions } }: { readonly run: RunView }): VNode {
  const pairs = differences.filter(({ agent, person }) => agent ?? person);
  if (pairs.length === 0) {
    const acted = actions.filter(({ effect, state }) => effect !== "read" && state !== undefined && state !== "failed");
    return (
      <section>
        <h3>{mode === "live" ? "What the agent did" : "What the agent proposed"}</h3>
        <div class="sides acted">
          {acted.map((call) => (
            <Call key={call.id} call={call} />
          ))}
        </div>
        {acted.length === 0 && <p class="note">Nothing.</p>}
        {mode === "shadow" && !decision && <p class="note">No decision is recorded yet.</p>}
      </section>
    );
  }
  return (
    <div class="sides">
      <h3>Agent</h3>
      <h3>{against === PEOPLE ? "Person" : against}</h3>
      {pairs.flatMap(({ agent, person, kind, fields, riskier }, at) =>
        [recordedCall(actions, agent) ?? agent, person].map((call, side) => (
          <div key={`${at}/${side}`} class={side === 1 ? "info" : riskier ? "bad" : "warn"}>
            {call ? (
              <Call call={call} marked={fields.map(({ path }) => path)} isToolMarked={kind !== "other_args"} />
            ) : (
              <p class="call note">No such action</p>
            )}
          </div>
        )),
      )}
    </div>
  );
}

/** A run that matches may still have done what the policy forbids, if people did it too. */
function Denials({ run: { denials, actions } }: { readonly run: RunView }): VNode | null {
  if (denials.length === 0) return null;
  return (
    <section class="denials">
      {denials.slice(0, DENIALS_SHOWN).map(({ action, was_blocked, code, reason, condition, facts }) => {
        const call = actions.find(({ id }) => id === action);
        return (
          <Fragment key={action}>
            <h3>{was_blocked ? "The gate blocked this call" : "The config as it stands would block this call"}</h3>
            <Notice tone="warn">
              <Prose text={reason ?? code ?? ""} />
              {condition && <code class="value condition">{condition}</code>}
            </Notice>
            {call && <Call call={{ ...call, facts }} />}
          </Fragment>
        );
      })}
      {denials.length > DENIALS_SHOWN && (
        <p class="note">And {counted(denials.length - DENIALS_SHOWN, "more call")}.</p>
      )}
    </section>
  );
}

/** Prose is shown whole, since the ruling is on it. */
function Wordings({ run: { reworded, against } }: { readonly run: RunView }): VNode | null {
  if (reworded.length === 0) return null;
  const pairs = reworded.flatMap(({ agent, fields }) => fields.map((field) => ({ ...field, tool: agent?.tool ?? "" })));
  return (
    <section>
      <h3>Worded differently</h3>
      <p class="note">
        If the agent's words are wrong, rule “{RULING_WORDS.shadow.person_right}”. That makes the run riskier.
      </p>
      {pairs.map(({ tool, path, agent, person }, at) => (
        <div key={at} class="wordings">
          {[agent, person].map((words, side) => (
            <div key={side} class={side === 0 ? "message assistant" : "message"}>
              <h4>
                {side === 0 ? "Agent" : against === PEOPLE ? "Person" : against} ·{" "}
                <code>{visible(`${tool}.${path}`)}</code>
              </h4>
              <p dir="auto">{visible(wordsOf(words))}</p>
            </div>
          ))}
        </div>
      ))}
    </section>
  );
}

function Rulings({
  run,
  path,
  onRuled,
}: Pick<Props, "onRuled"> & { readonly run: RunView; readonly path: string }): VNode {
  const [note, setNote] = useState("");
  const { error, start } = useTask();
  const words = RULING_WORDS[run.mode];

  function rule(ruling: Ruling): void {
    start(() =>
      change<RunView>("PUT", `${path}/ruling`, { ruling, note: note || undefined }).then((ruled) => onRuled?.(ruled)),
    );
  }
  useKeys(Object.fromEntries(RULINGS.map((ruling) => [ruling.charAt(0), () => rule(ruling)])));

  return (
    <div class="rulings">
      {error && <Problem error={error} />}
      {run.review && (
        <p class="note">
          {run.review.by} ruled “{words[run.review.ruling]}” <When time={run.review.at} />
          {run.review.note && `: ${visible(run.review.note)}`}
        </p>
      )}
      {RULINGS.map((ruling) => (
        <button key={ruling} type="button" aria-keyshortcuts={ruling.charAt(0)} onClick={() => rule(ruling)}>
          <kbd aria-hidden="true">{ruling.charAt(0).toUpperCase()}</kbd> {words[ruling]}
        </button>
      ))}
      <input
        aria-label="Note"
        placeholder="Note (optional)"
        value={note}
        onInput={(event) => setNote(event.currentTarget.value)}
        onKeyDown={({ key, currentTarget }) => ["Enter", "Escape"].includes(key) && currentTarget.blur()}
      />
    </div>
  );
}
