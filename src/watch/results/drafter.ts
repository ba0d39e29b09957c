import { Document, isPair, isScalar, visit } from "yaml";
import type { WatchSpec } from "../../config/watch.ts";
import { draftFhir } from "../../findings/draft/fhir.ts";
import { type DraftSample, draftSql } from "../../findings/draft/sql.ts";
import type { WriteRequest } from "../../findings/intent/request.ts";
import type { RecordChange } from "../../findings/records.ts";
import { settingsOf } from "../check/settings.ts";
import type { WatchedWrite } from "../check/write.ts";

const MOST_SAMPLES = 500;
const MOST_CHANGES = 20_000;
const HEADING = ` Drafted from what the service did, which need not be what it should do.
 Check every line, then move it under \`watch\`. Whatever \`ignore\` lists is never checked again.`;

/** Keeps the first writes and what they changed, in memory only, to propose contracts from. */
export class Drafter {
  readonly #spec: WatchSpec;
  readonly #requests: { readonly write: WatchedWrite; readonly request: WriteRequest }[] = [];
  #changes: RecordChange[] = [];

  constructor(spec: WatchSpec) {
    this.#spec = spec;
  }

  request(write: WatchedWrite, request: WriteRequest): void {
    if (this.#requests.length <= MOST_SAMPLES) this.#requests.push({ write, request });
  }

  changes(changes: readonly RecordChange[]): void {
    this.#changes = this.#changes.concat(changes.slice(0, MOST_CHANGES - this.#changes.length));
  }

  /** A write is a sample of the changes that came after its baseline and before the next write's. */
  yaml(): string {
    const samples = this.#requests.slice(0, MOST_SAMPLES).flatMap(({ write, request }): DraftSample[] => {
      const { baseline, ending } = write;
      if (ending?.reply !== "accepted") return [];
      const others = this.#requests.map((one) => one.write).filter((other) => other !== write);
      const next = Math.min(...others.map((other) => other.baseline).filter((snapshotId) => snapshotId >= baseline));
      const isAlone =
        next > ending.snapshotId &&
        others.every((other) => other.baseline > baseline || (other.ending?.snapshotId ?? 0) < baseline);
      return [
        { request, changes: isAlone ? this.#changes.filter(({ from, to }) => from >= baseline && to <= next) : [] },
      ];
    });
    const document = new Document(
      this.#spec.store === "fhir" ? draftFhir(samples) : draftSql(samples, settingsOf(this.#spec).formatter),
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
