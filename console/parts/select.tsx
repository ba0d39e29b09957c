import type { VNode } from "preact";
import type { Releases } from "../../src/server/schemas/records.ts";
import { pathOf, useApi } from "../api.ts";
import { shortId } from "../words.ts";

export type Choice = readonly [value: string, words: string];

interface Chooser {
  readonly label: string;
  readonly value: string | undefined;
  readonly onChoose: (value: string) => void;
}

export function Select({
  label,
  value = "",
  choices,
  onChoose,
}: Chooser & { readonly choices: readonly Choice[] }): VNode {
  return (
    <label class="select">
      <span>{label}</span>
      <select aria-label={label} value={value} onChange={(event) => onChoose(event.currentTarget.value)}>
        {choices.map(([each, words]) => (
          <option key={each} value={each}>
            {words}
          </option>
        ))}
      </select>
    </label>
  );
}

/** Shown only where there is more than one release to choose from. */
export function ReleaseSelect({
  agent,
  none,
  ...chooser
}: Chooser & { readonly agent: string; readonly none?: string }): VNode | null {
  const releases = useApi<Releases>(pathOf(agent, "/releases")).data?.releases ?? [];
  if (releases.length < 2) return null;
  const choices = releases.toReversed().map(({ id, label, sign_off }, at): Choice => {
    const notes = [label ?? shortId(id), at === 0 && "newest", sign_off && `signed for ${sign_off.percent}%`];
    return [id, notes.filter(Boolean).join(" · ")];
  });
  return <Select {...chooser} choices={none === undefined ? choices : [["", none], ...choices]} />;
}
