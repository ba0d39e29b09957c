import type { VNode } from "preact";
import type { CheckView } from "../../src/operations/evidence-schemas.ts";
import type { ServedStatus } from "../../src/server/schemas/records.ts";
import { pathOf, useApi } from "../api.ts";
import { Badge, Loaded, Prose, When } from "./basics.tsx";

export function Criteria({ status: { agent, release, ramp, percent } }: { readonly status: ServedStatus }): VNode {
  const reading = useApi<CheckView>(pathOf(agent, "/check", { release }));
  const next = ramp.find((step) => step > percent);
  const result = reading.data?.result;
  return (
    <div>
      <h3>
        {next === undefined ? "Criteria" : `Criteria for ${next}%`}{" "}
        {result && <Badge tone={result === "PASS" ? "good" : "warn"} word={result} />}
      </h3>
      <Loaded reading={reading}>
        {({ criteria, reasons, warnings, judged_as, as_of }) => (
          <>
            {criteria.length > 0 && (
              <table class="criteria">
                <thead>
                  <tr>
                    <th>Criterion</th>
                    <th>Measured</th>
                    <th>Required</th>
                  </tr>
                </thead>
                <tbody>{criteria.map(row)}</tbody>
              </table>
            )}
            {[...(criteria.length === 0 ? reasons : []), ...warnings].map((text) => (
              <p key={text} class="note sentence">
                <Prose text={`${text}.`} />
              </p>
            ))}
            <p class="note">
              Measured on {judged_as === "shadow" ? "shadow runs" : "this step's live runs"}, <When time={as_of} />.
            </p>
          </>
        )}
      </Loaded>
    </div>
  );
}

function row({ name, met, note, words }: CheckView["criteria"][number]): VNode {
  return (
    <tr key={name} class={met ? "good" : "warn"}>
      <th scope="row">
        <span class="tick" role="img" aria-label={met ? "met" : "not met"}>
          {met ? "✓" : "✕"}
        </span>
        {name.replaceAll("_", " ")}
        {note && !met && (
          <small>
            <Prose text={note} />
          </small>
        )}
      </th>
      <td>
        <strong>{words.measured}</strong>
      </td>
      <td class="note">{words.required}</td>
    </tr>
  );
}
