import { Document, isPair, isScalar, visit } from "yaml";
import type { WatchSpec } from "../config/watch.ts";
import { draftFhir, draftSql, type Sample } from "../findings/draft.ts";
import type { Change } from "../findings/facts.ts";
import type { Request } from "../findings/request.ts";
import { settingsOf } from "./settings.ts";
import type { Write } from "./write.ts";

const MOST_SAMPLES = 500;
const MOST_CHANGES = 20_000;
const HEADING = ` Drafted from what the service did, which need not be what it should do.
 Check every line, then move it under \`watch\`. Whatever \`ignore\` lists is never checked again.`;

/** Keeps the first writes and what they changed, in memory only, to propose contracts from. */
export class Drafter {
  readonly #spec: WatchSpec;
  readonly #requests: { readonly write: Write; readonly request: Request }[] = [];
  #changes: Change[] = [];

  constructor(spec: WatchSpec) {
    this.#spec = spec;
  }

  request(write: Write, request: Request): void {
    if (this.#requests.length <= MOST_SAMPLES) this.#requests.push({ write, request });
  }

  changes(changes: readonly Change[]): void {
    this.#changes = this.#changes.concat(changes.slice(0, MOST_CHANGES - this.#changes.length));
  }

  /** A write is a sample of the changes that came after its baseline and before the next write's. */
  yaml(): string {
    const samples = this.#requests.slice(0, MOST_SAMPLES).flatMap(({ write, request }): Sample[] => {
      const { baseline, ending } = write;
      if (ending?.reply !== "accepted") return [];
      const others = this.#requests.map((one) => one.write).filter((other) => other !== write);
      const next = Math.min(...others.map((other) => other.baseline).filter((mark) => mark >= baseline));
      const isAlone =
        next > ending.mark &&
        others.every((other) => other.baseline > baseline || (other.ending?.mark ?? 0) < baseline);
      return [
        { request, changes: isAlone ? this.#changes.filter(({ from, to }) => from >= baseline && to <= next) : [] },
      ];
    });
    const document = new Document(
      this.#spec.store === "fhir" ? draftFhir(samples) : draftSql(samples, settingsOf(this.#spec).wording),
    );
    document.commentBefore = HEADING;
    visit(document, {
      Collection(_, node) {
        node.flow =
          node.items.every((item) => isScalar(item) || (isPair(item) && isScalar(item.value))) && !node.has("write");
      },
    });
    return document.toString({ lineWidth: 120 });
  }
}
