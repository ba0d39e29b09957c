import type { Settings } from "./shop.ts";

/** Where a run stands: its release, the config that it was deployed with, and its case's slice. */
export interface Standing {
  release: string;
  settings: Settings;
  slice: number;
}

/** What people have allowed, going only by what they did. Each change says whether it should be accepted. */
export class Authority {
  isKilled = false;
  readonly #signOffs = new Map<string, { percent: number; tools: string[]; safeguards: number }>();

  promote(release: string, percent: number, tools: string[], { safeguards }: Settings) {
    if (percent === 100) this.#signOffs.clear();
    this.#signOffs.set(release, { percent, tools, safeguards });
  }

  demote(percent: number) {
    const above = [...this.#signOffs.values()].filter((signOff) => signOff.percent > percent);
    for (const signOff of above) signOff.percent = percent;
    return above.length > 0;
  }

  resume(isSigned: boolean) {
    if (!this.isKilled) return false;
    if (!isSigned) this.#signOffs.clear();
    this.isKilled = false;
    return true;
  }

  percentOf({ release, settings }: Standing) {
    const signOff = this.#signOffs.get(release);
    return signOff?.safeguards === settings.safeguards ? signOff.percent : 0;
  }

  /** Every reason why a run may not have its case, or use a tool on it, by the gate's code for it. */
  obstacles(releaseState: Standing, tool?: string) {
    const { liveTools } = releaseState.settings;
    const reasons = {
      killed: this.isKilled,
      not_signed: this.percentOf(releaseState) < releaseState.slice,
      not_granted: tool !== undefined && !this.#signOffs.get(releaseState.release)?.tools.includes(tool),
      not_live_tool: tool === undefined ? liveTools.length === 0 : !liveTools.includes(tool),
    };
    return Object.keys(reasons).filter((code) => reasons[code]);
  }
}
