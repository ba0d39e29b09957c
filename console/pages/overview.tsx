import type { VNode } from "preact";
import { counted } from "../../src/base/text.ts";
import { limitText } from "../../src/operations/limit-text.ts";
import type { ServedStatus } from "../../src/server/schemas/records.ts";
import { pathOf, useApi } from "../api.ts";
import { Badge, Heading, Loaded, NoRuns, Notice, Prose, When } from "../parts/basics.tsx";
import { Criteria } from "../parts/criteria.tsx";
import { ReleaseSelect } from "../parts/select.tsx";
import { askToDemote, askToResume, KillButton } from "../parts/switch.tsx";
import { goTo, linkTo } from "../place.ts";
import { clock, shortId, stageBadge } from "../words.ts";
import type { PageProps } from "./page.ts";

interface OfAgent {
  readonly status: ServedStatus;
  readonly isOperator: boolean;
}

export function OverviewPage({ agents, status, isOperator, query }: PageProps): VNode {
  const { agent } = status;
  const chosen = useApi<ServedStatus>(query.release && pathOf(agent, "", { release: query.release }));
  return (
    <>
      <Heading title="Overview" />
      {agents.map((each) => (
        <Loaded key={each.agent} reading={each === status && query.release ? chosen : { data: each }}>
          {(shown) => <AgentCard status={shown} isOperator={isOperator} hasSwitch={agents.length > 1} />}
        </Loaded>
      ))}
    </>
  );
}

function AgentCard({ status, isOperator, hasSwitch }: OfAgent & { readonly hasSwitch: boolean }): VNode {
  const { agent, release } = status;
  return (
    <section class="card agent" aria-label={agent}>
      <header>
        <h2>{agent}</h2>
        <Badge {...stageBadge(status)} />
        <div class="controls">
          <ReleaseSelect
            agent={agent}
            label="Release"
            value={release}
            onChoose={(id) => goTo("", { agent, release: id })}
          />
          {hasSwitch && <KillButton status={status} />}
        </div>
      </header>
      <Alarms status={status} isOperator={isOperator} />
      <Ramp status={status} />
      <div class="halves">
        {release === undefined ? <NoRuns /> : <Criteria status={status} />}
        <Authority status={status} isOperator={isOperator} />
      </div>
    </section>
  );
}

function Alarms({ status, isOperator }: OfAgent): VNode {
  const { agent, killed, also_signed, waiting, withheld } = status;
  const queues = [
    [waiting.approvals, "approval"],
    [waiting.hand_backs, "hand-back"],
    [waiting.unsettled, "unsettled action"],
  ] as const;
  const waits = queues.filter(([count]) => count > 0).map(([count, noun]) => counted(count, noun));
  return (
    <>
      {killed && (
        <Notice tone="bad">
          <span>
            <strong>Killed by {killed.by}</strong> <When time={killed.at} />
            {killed.reason ? <Prose text={`: ${killed.reason}`} /> : ". No action is admitted."}
          </span>
          {isOperator && (
            <button type="button" onClick={() => askToResume(agent)}>
              Resume…
            </button>
          )}
        </Notice>
      )}
      {also_signed.map(({ release, percent }) => (
        <Notice key={release} tone="info">
          <span>
            Release <code>{shortId(release)}</code> is signed for {percent}% of cases.
          </span>
          <a href={linkTo("", { agent, release })}>Show it</a>
        </Notice>
      ))}
      {waits.length > 0 && (
        <Notice tone="warn">
          <span>Waiting: {waits.join(", ")}.</span>
          <a href={linkTo("inbox", { agent })}>Open the inbox</a>
        </Notice>
      )}
      {withheld.length > 0 && (
        <Notice tone="warn">
          <Prose text={`Withheld until \`shadowgate reclassify\`: ${withheld.join(", ")}.`} />
        </Notice>
      )}
    </>
  );
}

function Ramp({ status: { ramp, percent, stage } }: { readonly status: ServedStatus }): VNode {
  // A demotion may stop between two steps.
  const steps = [...new Set([0, percent, ...ramp])].sort((a, b) => a - b);
  return (
    <ol class={`ramp ${stage === "off" ? "quiet" : "info"}`} aria-label="The way to live">
      {steps.map((step) => (
        <li
          key={step}
          class={step < percent ? "passed" : undefined}
          aria-current={step === percent ? "step" : undefined}
        >
          {step === 0 ? "Shadow" : step === 100 ? "Live" : `${step}%`}
        </li>
      ))}
    </ol>
  );
}

function Authority({ status, isOperator }: OfAgent): VNode {
  const { agent, release, owners, sign_off, lapse, locks, kills, killed, ramp, percent, limits } = status;
  const below = ramp.findLast((step) => step < percent) ?? "shadow";
  const [lastKill] = killed ? [] : kills;
  return (
    <div>
      <h3>Authority</h3>
      <dl class="facts">
        <dt>Release</dt>
        <dd>{release ? <code>{shortId(release)}</code> : "None yet"}</dd>
        <dt>{owners.length > 1 ? "Owners" : "Owner"}</dt>
        <dd>{owners.map(({ name }) => name).join(", ") || "None, so nothing can be signed"}</dd>
        <dt>Sign-off</dt>
        <dd>
          {sign_off
            ? `${sign_off.percent}% by ${sign_off.owner}, ${clock(sign_off.at)}`
            : lapse
              ? `Lapsed: ${lapse}`
              : "None"}
          {sign_off?.expires_at && `, until ${clock(sign_off.expires_at)}`}{" "}
          {sign_off && isOperator && (
            <button type="button" class="link" onClick={() => askToDemote(agent, sign_off.release, below)}>
              Demote…
            </button>
          )}
        </dd>
        {Boolean(sign_off?.unattended?.length) && (
          <>
            <dt>Unattended</dt>
            <dd>{sign_off?.unattended?.join(", ")}, to the case's own address only</dd>
          </>
        )}
        {limits.length > 0 && (
          <>
            <dt>Limits</dt>
            <dd>
              {limits.map((limit) => (
                <p key={limit.name}>
                  <code>{limit.name}</code> on {limitText(limit)}
                </p>
              ))}
            </dd>
          </>
        )}
        {lastKill && (
          <>
            <dt>Last kill</dt>
            <dd>
              By {lastKill.by}, {clock(lastKill.at)}
            </dd>
          </>
        )}
      </dl>
      {locks.length > 0 && (
        <table>
          <thead>
            <tr>
              <th>A tool acts with both</th>
              <th>Deployed</th>
              <th>Signed</th>
            </tr>
          </thead>
          <tbody>
            {locks.map(({ tool, live_tools, signed }) => (
              <tr key={tool}>
                <th scope="row">
                  <code>{tool}</code>
                </th>
                <td class={live_tools ? undefined : "note"}>{live_tools ? "Yes" : "No"}</td>
                <td class={signed ? undefined : "note"}>{signed ? "Yes" : "No"}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </div>
  );
}
