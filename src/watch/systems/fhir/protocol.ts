import { mapConcurrently } from "../../../base/concurrently.ts";
import type { JsonObject } from "../../../base/json.ts";
import type { FhirWatch } from "../../../config/watch.ts";
import { baselineQueries, fhirIntent } from "../../../findings/intent/fhir/intent.ts";
import { interactionsOf, isRead } from "../../../findings/intent/fhir/interactions.ts";
import { unreadable } from "../../../findings/intent/intent.ts";
import { segmentsOf } from "../../../findings/intent/request.ts";
import { splitTarget } from "../../relay/request-line.ts";
import type { ServiceProtocol } from "../system.ts";
import { FHIR_CONCURRENCY, type FhirClient } from "./client.ts";

/** The agent reaches the server under the path of `upstream` if that has one, and otherwise under that of `system`. */
export function fhirProtocol({ upstream, system, contracts }: FhirWatch, client: FhirClient): ServiceProtocol {
  const prefix = segmentsOf((upstream.pathname === "/" ? new URL(system) : upstream).pathname);
  return {
    readsReplies: true,
    isRead: (method, target) => isRead(method, splitTarget(target)[0].split("/")),
    async plan(request) {
      if (prefix.some((segment, at) => request.segments[at] !== segment)) {
        return () => unreadable(`the path is not under the server's base, \`/${prefix.join("/")}\``);
      }
      const interactions = interactionsOf(request, request.segments.slice(prefix.length));
      const baseline = new Map<string, JsonObject>();
      await mapConcurrently(
        baselineQueries(interactions),
        async (query) => {
          const [only, another] = query.includes("?")
            ? await client.search(query).catch(() => [])
            : [await client.read(query)];
          if (only && !another) baseline.set(query, only);
        },
        FHIR_CONCURRENCY,
      );
      return (response) => fhirIntent(interactions, { contracts, base: client.base, baseline, response });
    },
  };
}
