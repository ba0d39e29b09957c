import { groupBy } from "../../base/group.ts";
import { isObject } from "../../base/json.ts";
import { interactionsOf } from "../intent/fhir/interactions.ts";
import { contentOf, textAt } from "../intent/fhir/resource.ts";
import type { DraftedContracts, DraftSample } from "./sql.ts";

/**
 * Drafts a contract for each resource type that was sent, with every element that was sent. Types that changed but were
 * never sent go under `ignore`.
 */
export function draftFhir(samples: readonly DraftSample[]): DraftedContracts {
  const sent = samples
    .flatMap(({ request }) => interactionsOf(request, []).map(({ body }) => body))
    .filter(isObject)
    .filter(
      (body) => /^[A-Z][A-Za-z]+$/.test(textAt(body, "resourceType") ?? "") && body.resourceType !== "Parameters",
    );
  const byType = groupBy(sent, (body) => textAt(body, "resourceType") ?? "");
  const contracts = [...byType].map(([resource, bodies]) => {
    const names = new Set(
      bodies
        .flatMap((body) => Object.keys(contentOf(body, "")))
        .filter((name) => name !== "id" && name !== "resourceType"),
    );
    const identity = names.has("identifier")
      ? ["identifier"]
      : ["subject", "patient", "code"].filter((name) => names.has(name));
    return { resource, identity, fields: [...names].filter((name) => !identity.includes(name)) };
  });
  const addressed = new Set(samples.flatMap(({ request }) => request.segments));
  const changed = new Set(samples.flatMap(({ changes }) => changes.map(({ table }) => table)));
  return { ignore: [...changed].filter((type) => !byType.has(type) && !addressed.has(type)).sort(), contracts };
}
