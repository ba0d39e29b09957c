import type { JsonObject } from "../../base/json.ts";
import type { FhirWatch } from "../../config/watch.ts";
import { unreadable } from "../../findings/facts.ts";
import { baselineQueries, fhirIntent } from "../../findings/fhir/intent.ts";
import { interactionsOf } from "../../findings/fhir/interactions.ts";
import { gently } from "../look-up.ts";
import type { Protocol } from "../system.ts";
import { splitTarget } from "../write.ts";
import { type FhirClient, WIDTH } from "./client.ts";

/** The agent reaches the server under the path of `upstream` if that has one, and otherwise under that of `system`. */
export function fhirProtocol({ upstream, system, contracts }: FhirWatch, client: FhirClient): Protocol {
  const prefix = (upstream.pathname === "/" ? new URL(system) : upstream).pathname
    .split("/")
    .filter((step) => step !== "");
  return {
    readsReplies: true,
    isRead: (method, target) => method === "POST" && splitTarget(target)[0].endsWith("/_search"),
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
