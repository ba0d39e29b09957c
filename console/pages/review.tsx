import type { VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { OUTCOME_TONES } from "../../src/base/html/tones.ts";
import { amount } from "../../src/base/text.ts";
import type { RunView } from "../../src/operations/evidence-schemas.ts";
import type { Queue } from "../../src/server/schemas/evidence.ts";
import { pathOf, useApi } from "../api.ts";
import { useKeys } from "../events.ts";
import { Badge, Empty, Heading, Loaded, NoRuns, Prose, When } from "../parts/basics.tsx";
import { RunCard } from "../parts/run-card.tsx";
import { ReleaseSelect } from "../parts/select.tsx";
import { linkTo } from "../place.ts";
import { RULING_WORDS, visible } from "../words.ts";
import type { PageProps } from "./page.ts";

const QUEUES = {
  disagreements: {
    title: "Disagreements",
    whenEmpty: "Shadow runs that disagree with what people decided appear here, riskier first.",
  },
  prose: {
    title: "Prose",
    whenEmpty:
      "A random sample of the shadow runs that match apart from their wording appears here, until it has been read.",
  },
  live: { title: "Live sample", whenEmpty: "Completed live runs of this ramp step appear here, in a random order." },
};

type QueueName = keyof typeof QUEUES;

export function ReviewPage({ status, query, refine }: PageProps): VNode {
  const { agent } = status;
  const name = query.queue === "live" || query.queue === "prose" ? query.queue : "disagreements";
  const signed = status.sign_off ?? status.also_signed.at(-1);
  const release = query.release ?? (name === "live" && signed ? signed.release : status.release);
  const path = release && pathOf(agent, "/review", { release, queue: name });
  const reading = useApi<Queue>(path);
  return (
    <>
      <Heading title="Review">
        <nav class="segments" aria-label="Queue">
          {Object.entries(QUEUES).map(([queue, { title }]) => (
            <a key={queue} href={linkTo("review", { ...query, queue })} aria-current={queue === name}>
              {title}
            </a>
          ))}
        </nav>
        <ReleaseSelect agent={agent} label="Release" value={release} onChoose={(id) => refine({ release: id })} />
      </Heading>
      {path === undefined ? (
        <NoRuns />
      ) : (
        <Loaded reading={reading}>{(queue) => <Desk key={path} agent={agent} queue={queue} name={name} />}</Loaded>
      )}
    </>
  );
}

function Desk({
  agent,
  queue,
  name,
}: {
  readonly agent: string;
  readonly queue: Queue;
  readonly name: QueueName;
}): VNode {
  const [ruled, setRuled] = useState<{ readonly run: RunView; readonly stale: Queue }>();
  const [chosen, choose] = useState<string>();
  // Until the server's next answer, the queue still lists the run that was just ruled on.
  const runs = queue.runs.filter(({ id }) => ruled?.stale !== queue || id !== ruled.run.id);
  const shown = chosen ?? runs[0]?.id;
  const at = runs.findIndex(({ id }) => id === shown);
  // Once shown, a run stays: a riskier one that arrives must not slip under a key that is about to be pressed.
  useLayoutEffect(() => choose(shown), [shown]);
  useLayoutEffect(() => {
    document.querySelector(".queue [aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }, [shown]);
  useKeys({ j: () => choose(runs[at + 1]?.id ?? shown), k: () => choose(runs[at - 1]?.id ?? shown) });

  function onRuled(run: RunView): void {
    setRuled({ run, stale: queue });
    choose((runs[at + 1] ?? runs.find(({ id }) => id !== run.id))?.id);
  }

  const lastRuling = ruled?.run.review && (
    <p class="note" role="status">
      {visible(ruled.run.case)}: {RULING_WORDS[ruled.run.mode][ruled.run.review.ruling]}.{" "}
      <button type="button" class="link" onClick={() => choose(ruled.run.id)}>
        Change
      </button>
    </p>
  );
  if (shown === undefined) {
    return (
      <>
        <Empty title="Nothing waits for a ruling">{QUEUES[name].whenEmpty}</Empty>
        {lastRuling}
      </>
    );
  }
  return (
    <div class="desk">
      <aside>
        <p class="note">
          {amount(queue.waiting - (queue.runs.length - runs.length))} waiting, as of <When time={queue.as_of} />
          <span class="keys">
            <kbd>J</kbd> <kbd>K</kbd>
          </span>
        </p>
        <ol class="queue card">
          {runs.map(({ id, outcome, summary, ...run }) => (
            <li key={id}>
              <button type="button" aria-current={id === shown} onClick={() => choose(id)}>
                <strong>{visible(run.case)}</strong>
                {outcome && <Badge tone={OUTCOME_TONES[outcome]} word={outcome} />}
                <Prose text={summary} />
              </button>
            </li>
          ))}
        </ol>
        {lastRuling}
      </aside>
      <RunCard key={shown} agent={agent} id={shown} onRuled={onRuled} />
    </div>
  );
}
