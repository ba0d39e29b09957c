import type { JsonObject } from "../../base/json.ts";
import type { FhirWatch } from "../../config/watch.ts";
import { unreadable } from "../../findings/facts.ts";
import { baselineQueries, fhirIntent } from "../../findings/fhir/intent.ts";
import { interactionsOf, isRead } from "../../findings/fhir/interactions.ts";
import { stepsOf } from "../../findings/request.ts";
import { splitTarget } from "../http/target.ts";
import { gently } from "../look-up.ts";
import type { Protocol } from "../system.ts";
import { type FhirClient, WIDTH } from "./client.ts";

/** The agent reaches the server under the path of `upstream` if that has one, and otherwise under that of `system`. */
export function fhirProtocol({ upstream, system, contracts }: FhirWatch, client: FhirClient): Protocol {
  const prefix = stepsOf((upstream.pathname === "/" ? new URL(system) : upstream).pathname);
  return {
    readsReplies: true,
    isRead: (method, target) => isRead(method, splitTarget(target)[0].split("/")),
    async plan(request) {
      if (prefix.some((step, at) => request.steps[at] !== step)) {
        return () => unreadable(`the path is not under the server's base, \`/${prefix.join("/")}\``);
      }
      const interactions = interactionsOf(request, request.steps.slice(prefix.length));
      const baseline = new Map<string, JsonObject>();
      await gently(
        baselineQueries(interactions),
        async (query) => {
          const [only, another] = query.includes("?")
            ? await client.search(query).catch(() => [])
            : [await client.read(query)];
          if (only && !another) baseline.set(query, only);
        },
        WIDTH,
      );
      return (answer) => fhirIntent(interactions, { contracts, base: client.base, baseline, answer });
    },
  };
}
