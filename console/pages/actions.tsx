import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { VERDICTS } from "../../src/base/verdict.ts";
import type { ActionView } from "../../src/operations/schemas.ts";
import type { ActionPage } from "../../src/server/schemas/records.ts";
import { pathOf, request, useApi } from "../api.ts";
import { Empty, Heading, Loaded, Problem } from "../parts/basics.tsx";
import { ActionRow } from "../parts/call.tsx";
import { type Choice, ReleaseSelect, Select } from "../parts/select.tsx";
import { linkTo, type Query } from "../place.ts";
import { useTask } from "../task.ts";
import { clock, shortId, visible } from "../words.ts";
import type { PageProps } from "./page.ts";

const PERIODS: readonly Choice[] = [
  ["", "Any time"],
  ["1", "Last hour"],
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
  ["720", "Last 30 days"],
];

function anyOf(names: readonly string[]): Choice[] {
  return [["", "Any"], ...names.map((name): Choice => [name, name])];
}

export function ActionsPage({ status: { agent, tools }, query, refine }: PageProps): VNode {
  const { tool, verdict, release, hours, before } = query;
  const since = useMemo(() => (hours ? new Date(Date.now() - Number(hours) * 3_600_000).toJSON() : undefined), [hours]);
  const filter = { case: query.case, tool, verdict, release, since };
  const reading = useApi<ActionPage>(pathOf(agent, "/actions", { ...filter, before }));
  const by = (name: string) => (value: string) => refine({ [name]: value, before: undefined });
  return (
    <>
      <Heading title="Actions">
        <Export agent={agent} filter={filter} />
      </Heading>
      <search class="filters">
        <label>
          Case
          <input
            key={query.case}
            type="search"
            placeholder="Its exact id"
            defaultValue={query.case}
            onChange={(event) => by("case")(event.currentTarget.value.trim())}
          />
        </label>
        <Select label="Tool" value={tool} choices={anyOf(tools)} onChoose={by("tool")} />
        <Select label="Verdict" value={verdict} choices={anyOf(VERDICTS)} onChoose={by("verdict")} />
        <Select label="When" value={hours} choices={PERIODS} onChoose={by("hours")} />
        <ReleaseSelect agent={agent} label="Release" none="Any" value={release} onChoose={by("release")} />
      </search>
      <Loaded reading={reading}>
        {({ actions, next }) => (
          <>
            {actions.length > 0 ? (
              <div class="card list">{actions.map((action) => row(agent, action))}</div>
            ) : Object.values(filter).some(Boolean) ? (
              <Empty title="No action fits">
                <a href={linkTo("actions", { agent })}>Clear the filters</a>
              </Empty>
            ) : (
              <Empty title="No actions yet">Every call that reaches the gate appears here, newest first.</Empty>
            )}
            <nav class="buttons" aria-label="More actions">
              {before && <a href={linkTo("actions", { ...query, before: undefined })}>Newest</a>}
              {next && <a href={linkTo("actions", { ...query, before: next })}>Older</a>}
            </nav>
          </>
        )}
      </Loaded>
    </>
  );
}

function row(agent: string, action: ActionView): VNode {
  const lead = (
    <>
      <time class="note" dateTime={action.at} title={action.at}>
        {clock(action.at)}
      </time>
      <span class="case">{visible(action.case)}</span>
      <span class={action.mode === "live" ? "mode" : "mode note"}>{action.mode}</span>
    </>
  );
  return (
    <ActionRow key={action.id} action={action} lead={lead}>
      <p class="note">
        <code>{action.id}</code> · release <code>{shortId(action.release)}</code> ·{" "}
        <a href={linkTo("run", { agent, id: action.run })}>Open the run</a>
      </p>
    </ActionRow>
  );
}

/** A plain link could not carry the token, so the file is fetched and then saved. */
function Export({ agent, filter }: { readonly agent: string; readonly filter: Query }): VNode {
  const { isBusy, error, start } = useTask();

  async function save(): Promise<void> {
    const href = URL.createObjectURL(await (await request(pathOf(agent, "/actions.csv", filter))).blob());
    Object.assign(document.createElement("a"), { href, download: `${agent}-actions.csv` }).click();
    URL.revokeObjectURL(href);
  }

  return (
    <>
      {error && <Problem error={error} />}
      <button type="button" disabled={isBusy} onClick={() => start(save)}>
        {isBusy ? "Exporting…" : "Export CSV"}
      </button>
    </>
  );
}
