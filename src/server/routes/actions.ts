import { z } from "zod";
import { Id, NoInput } from "../../base/schemas.ts";
import { VERDICTS } from "../../base/verdict.ts";
import { ROLES } from "../../base/words.ts";
import { findAction, findRun } from "../../ledger/queries/runs.ts";
import { now } from "../../ledger/stores/store.ts";
import { ActionView } from "../../operations/schemas.ts";
import { actionView } from "../../operations/views.ts";
import { CSV_HEADER, csvRow } from "../csv.ts";
import { CURSOR } from "../reading/search.ts";
import { agentRoute, PEOPLE_ROLES, searchRoute } from "../route.ts";
import { limitOf } from "../schemas/inputs.ts";
import { ActionPage } from "../schemas/records.ts";

const EXPORT_PAGE = 200;

const Filter = z.strictObject({
  case: Id.optional(),
  tool: Id.optional(),
  verdict: z.enum(VERDICTS).optional(),
  release: Id.optional().describe("A prefix of its id, or its label. The default is every release"),
  since: z.iso.datetime({ offset: true }).optional(),
});

async function* csvOf(first: ActionPage, after: (before: string) => Promise<ActionPage>): AsyncGenerator<Buffer> {
  yield Buffer.from(CSV_HEADER);
  for (let page: ActionPage | undefined = first; page; page = page.next ? await after(page.next) : undefined) {
    yield Buffer.from(page.actions.map(csvRow).join(""));
  }
}

export const ACTION_ROUTES = [
  searchRoute(
    {
      name: "searchActions",
      path: "/actions",
      summary: "Find actions, newest first",
      roles: PEOPLE_ROLES,
      input: Filter.extend({
        before: z.string().regex(CURSOR, "is not a page's `next`").optional(),
        limit: limitOf(50),
      }),
      output: ActionPage,
    },
    ({ search, spec, input }) => search({ agent: spec.name, ...input }),
  ),
  searchRoute(
    {
      name: "exportActions",
      path: "/actions.csv",
      summary: "Every action that a search finds, as CSV",
      roles: PEOPLE_ROLES,
      input: Filter,
      output: z.string(),
      media: "text/csv",
    },
    async ({ search, spec, input }) => {
      const page = (before?: string): Promise<ActionPage> =>
        search({ agent: spec.name, ...input, before, limit: EXPORT_PAGE });
      // The first page is read before the answer begins, so that a bad filter is an error and not an empty file.
      return new Response(csvOf(await page(), page), {
        headers: {
          "content-type": "text/csv; charset=utf-8",
          "content-disposition": "attachment; filename=actions.csv",
        },
      });
    },
  ),
  agentRoute(
    {
      name: "getAction",
      method: "get",
      path: "/actions/{action}",
      summary: "One action. An agent polls this to learn that an approval was answered",
      roles: ROLES,
      input: NoInput,
      output: ActionView,
    },
    ({ ledger, spec, id }) =>
      ledger.read(function* () {
        const run = (yield* findRun(ledger, spec.name, id)).state;
        return actionView({ run, action: findAction(run, id) }, yield* now());
      }),
  ),
];
