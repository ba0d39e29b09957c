import type { ComponentChildren, VNode } from "preact";
import type { ActionView, HandBackView } from "../../src/operations/schemas.ts";
import type { Inbox } from "../../src/server/schemas/records.ts";
import { change, pathOf, useApi } from "../api.ts";
import { Badge, Empty, Heading, Loaded, Prose, When } from "../parts/basics.tsx";
import { ActionRow, Call } from "../parts/call.tsx";
import { ask } from "../parts/confirm.tsx";
import { linkTo } from "../place.ts";
import { actionBadge, visible } from "../words.ts";
import type { PageProps } from "./page.ts";

const CAUSES: Readonly<Record<string, string>> = {
  killed: "The agent was killed.",
  tripwire: "A tripwire stopped the agent.",
  errored: "The agent failed.",
  lease_expired: "The agent went silent.",
  approval_expired: "An approval was not answered, or not used, in time.",
  handoff_unknown: "The agent tried to hand the case to people, and that may not have reached anyone.",
  outside_run: "The agent made a call after its run had ended.",
  release_changed: "Its release was replaced.",
  agent_off: "The agent was turned off.",
  not_signed: "No sign-off covers this case any longer.",
  not_granted: "It needed a tool that the sign-off does not grant.",
  not_live_tool: "It needed a tool that the deployment does not allow.",
};

export function InboxPage({ status: { agent, waiting }, isOperator }: PageProps): VNode {
  const reading = useApi<Inbox>(pathOf(agent, "/inbox"));
  return (
    <>
      <Heading title="Inbox">{!isOperator && <span class="note">Only an operator can answer these.</span>}</Heading>
      <Loaded reading={reading}>
        {({ approvals, hand_backs, unsettled }) => (
          <fieldset class="inbox" disabled={!isOperator}>
            {approvals.length + hand_backs.length + unsettled.length === 0 && (
              <Empty title="Nothing waits for you">Approvals, hand-backs and unknown actions appear here.</Empty>
            )}
            <Group title="Approvals" total={waiting.approvals} items={approvals.map((each) => approval(agent, each))} />
            <Group
              title="Hand-backs"
              total={waiting.hand_backs}
              items={hand_backs.map((each) => handBack(agent, each))}
            />
            <Group
              title="Unknown or running"
              total={waiting.unsettled}
              items={unsettled.map((each) => unsettledAction(agent, each))}
            />
          </fieldset>
        )}
      </Loaded>
    </>
  );
}

function Group({
  title,
  total,
  items,
}: {
  readonly title: string;
  readonly total: number;
  readonly items: VNode[];
}): VNode | null {
  if (items.length === 0) return null;
  return (
    <section aria-label={title}>
      <h2>
        {title}{" "}
        <span class="note">{total > items.length ? `the oldest ${items.length} of ${total}` : items.length}</span>
      </h2>
      <div class="tiles">{items}</div>
    </section>
  );
}

function Item({
  agent,
  run,
  of,
  children,
}: {
  readonly agent: string;
  readonly run: string;
  readonly of: Pick<ActionView, "case" | "at">;
  readonly children: ComponentChildren;
}): VNode {
  return (
    <article class="card item">
      <header>
        <h3>
          <a href={linkTo("run", { agent, id: run })}>{visible(of.case)}</a>
        </h3>
        <span class="note">
          <When time={of.at} />
        </span>
      </header>
      {children}
    </article>
  );
}

interface Answer {
  readonly title: string;
  readonly button: string;
  readonly meaning: string;
  readonly route: string;
  readonly fields?: object;
}

function askAbout(agent: string, action: ActionView, { title, button, meaning, route, fields }: Answer): void {
  const path = pathOf(agent, `/actions/${action.id}/${route}`);
  ask({
    title: `${title} on ${visible(action.case)}?`,
    body: [<Call key="call" call={action} />, <p key="meaning">{meaning}</p>],
    field: "Note",
    button,
    act: (note) =>
      change("POST", path, { ...fields, note }).then(() => `Recorded for ${visible(action.case)}. ${meaning}`),
  });
}

const APPROVE: Answer = {
  title: "Approve this call",
  button: "Approve",
  meaning: "The agent may make exactly this call, once, when it next runs the case.",
  route: "approve",
};
const REJECT: Answer = {
  title: "Reject this call",
  button: "Reject",
  meaning: "The agent is told that the call was refused.",
  route: "reject",
};
const HAPPENED: Answer = {
  title: "Mark this as done",
  button: "It happened",
  meaning: "It will never be sent again.",
  route: "resolve",
  fields: { state: "succeeded" },
};
const DID_NOT_HAPPEN: Answer = {
  title: "Mark this as not done",
  button: "It did not happen",
  meaning: "The agent may then send it again.",
  route: "resolve",
  fields: { state: "failed" },
};
const UNDONE: Answer = {
  ...HAPPENED,
  title: "Mark this as undone",
  button: "It was undone",
  meaning: "The undo will never be sent again.",
};
const NOT_UNDONE: Answer = {
  ...DID_NOT_HAPPEN,
  title: "Mark this as not undone",
  button: "It was not undone",
  meaning: "The action stands, and its undo may be tried again.",
};

function answers(agent: string, action: ActionView, choices: readonly Answer[]): VNode {
  return (
    <div class="buttons">
      {choices.map((answer) => (
        <button
          key={answer.button}
          type="button"
          class={answer === APPROVE ? "primary" : undefined}
          onClick={() => askAbout(agent, action, answer)}
        >
          {answer.button}…
        </button>
      ))}
    </div>
  );
}

function approval(agent: string, action: ActionView): VNode {
  return (
    <Item key={action.id} agent={agent} run={action.run} of={action}>
      <Call call={action} />
      <p class="note sentence">
        {action.reason && <Prose text={`${action.reason}. `} />}
        Expires {action.approval && <When time={action.approval.expires_at} />}.
      </p>
      {answers(agent, action, [REJECT, APPROVE])}
    </Item>
  );
}

function unsettledAction(agent: string, action: ActionView): VNode {
  const isRunning = action.state === "running" || action.undo === "running";
  const subject = action.undo ? "Its undo" : "It";
  return (
    <Item key={action.id} agent={agent} run={action.run} of={action}>
      <Call call={action} />
      <p class="note">
        <Badge {...actionBadge(action)} /> {subject}{" "}
        {isRunning ? "has not reported yet." : "may have happened. Look in the system of record before you answer."} The
        idempotency key is <code>{action.undo ? `${action.id}.undo` : action.id}</code>.
      </p>
      {action.error && <Prose text={action.error} />}
      {!isRunning && answers(agent, action, action.undo ? [NOT_UNDONE, UNDONE] : [DID_NOT_HAPPEN, HAPPENED])}
    </Item>
  );
}

function handBack(agent: string, item: HandBackView): VNode {
  const { id, cause, error, blocked, actions } = item;
  const name = visible(item.case);
  const take = (): void =>
    ask({
      title: `Take ${name}?`,
      body: <p>It leaves the inbox under your name. The agent will not touch it again.</p>,
      field: "Note",
      button: "Take the case",
      act: (note) => change("POST", pathOf(agent, `/runs/${id}/acknowledge`), { note }).then(() => `${name} is yours.`),
    });
  return (
    <Item key={id} agent={agent} run={id} of={item}>
      <p>
        {CAUSES[cause] ?? cause} {error && <code>{visible(error)}</code>}
      </p>
      {blocked && (
        <p>
          <code>{visible(blocked.tool)}</code> was blocked (<code>{visible(blocked.rule ?? blocked.code ?? "")}</code>)
          {blocked.reason && <Prose text={`: ${blocked.reason}`} />}.
        </p>
      )}
      {blocked && <ActionRow action={blocked} />}
      <p class="note">
        {actions.length === 0 ? "It had changed nothing." : "Already sent, so do not repeat what still stands:"}
      </p>
      <div>
        {actions.map((action) => (
          <ActionRow key={action.id} action={action} />
        ))}
      </div>
      <div class="buttons">
        <button type="button" onClick={take}>
          Take the case…
        </button>
      </div>
    </Item>
  );
}
