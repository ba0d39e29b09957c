import type { VNode } from "preact";
import type { Caller, ServedStatus } from "../src/server/schemas/records.ts";
import type { ApiError } from "./api.ts";
import { useKeys, useTitle } from "./events.ts";
import { ActionsPage } from "./pages/actions.tsx";
import { InboxPage } from "./pages/inbox.tsx";
import { OverviewPage } from "./pages/overview.tsx";
import type { PageProps } from "./pages/page.ts";
import { ReviewPage } from "./pages/review.tsx";
import { RunPage } from "./pages/run.tsx";
import { TrendsPage } from "./pages/trends.tsx";
import { Empty, Notice, Prose } from "./parts/basics.tsx";
import { Questions } from "./parts/confirm.tsx";
import { Select } from "./parts/select.tsx";
import { askToKill, KillButton } from "./parts/switch.tsx";
import { goTo, linkTo, usePlace } from "./place.ts";
import { setToken } from "./session.ts";

const TABS = [
  { page: "", title: "Overview", View: OverviewPage },
  { page: "review", title: "Review", View: ReviewPage },
  { page: "inbox", title: "Inbox", View: InboxPage },
  { page: "trends", title: "Trends", View: TrendsPage },
  { page: "actions", title: "Actions", View: ActionsPage },
];
const PAGES = [...TABS, { page: "run", title: "Run", View: RunPage }];
const NOWHERE = { title: "Not found", View: NotFound };

export function Shell({
  caller,
  agents,
  error,
}: {
  readonly caller: Caller;
  readonly agents: readonly [ServedStatus, ...ServedStatus[]];
  readonly error?: ApiError;
}): VNode {
  const { page, query } = usePlace();
  const named = agents.find(({ agent }) => agent === query.agent);
  const status = named ?? agents[0];
  const { agent, waiting } = status;
  // A link to an agent that is not here must not quietly show another's page.
  const { title, View } = ((named || !query.agent) && PAGES.find((each) => each.page === page)) || NOWHERE;
  const toAnswer = waiting.approvals + waiting.hand_backs + waiting.unsettled;
  const props: PageProps = {
    agents,
    status,
    query,
    isOperator: caller.role === "operator",
    refine: (changes) => goTo(page, { ...query, ...changes }),
  };
  useTitle(title);
  useKeys({ "Shift+k": () => askToKill(agent) });

  return (
    <>
      <header class="bar">
        <a class="brand" href={linkTo("", { agent })} aria-label="Shadowgate">
          <img src="icon.svg" alt="" width={24} height={24} />
          <span>Shadowgate</span>
        </a>
        <nav aria-label="Pages">
          {TABS.map((tab) => (
            <a
              key={tab.page}
              href={linkTo(tab.page, { agent, release: query.release })}
              aria-current={tab.page === page ? "page" : undefined}
            >
              {tab.title}
              {tab.page === "inbox" && toAnswer > 0 && <span class="count">{toAnswer}</span>}
            </a>
          ))}
        </nav>
        {agents.length > 1 && (
          <Select
            label="Agent"
            value={agent}
            choices={agents.map((each) => [each.agent, each.agent])}
            onChoose={(chosen) => goTo(page === "run" ? "" : page, { agent: chosen })}
          />
        )}
        <KillButton status={status} />
      </header>
      <main>
        {error && (
          <Notice tone="bad">
            <Prose text={error.message} /> What you see may be out of date. <code>shadowgate kill</code> works without
            the server.
          </Notice>
        )}
        <View key={agent} {...props} />
      </main>
      <footer>
        <span>
          Signed in as {caller.name} ({caller.role})
        </span>
        <button type="button" class="link" onClick={() => setToken(null)}>
          Sign out
        </button>
        <span class="keys">
          <kbd>Shift</kbd> <kbd>K</kbd> opens the kill switch
        </span>
      </footer>
      <Questions />
    </>
  );
}

function NotFound(): VNode {
  return (
    <Empty title="Nothing is here">
      The link names a page or an agent that you cannot see. <a href="#/">Go to the overview</a>.
    </Empty>
  );
}
