import { ShadowgateError } from "../../base/errors.ts";
import type { JsonObject } from "../../base/json.ts";
import { observeOnly } from "../../gate/run/open.ts";
import { jsonRecords } from "../../importers/json-records.ts";
import { type Case, readCases } from "../../trials/cases.ts";
import type { CommonOptions } from "../options/common.ts";
import { warn } from "../terminal/output.ts";
import { hostingAgent } from "./host-agent.ts";

/** Runs a trial of the user's agent, with every gate in the process kept from acting. */
export function hostingTrial(options: CommonOptions, command: () => Promise<void>): Promise<void> {
  if (options.release !== undefined) {
    throw new ShadowgateError(
      "invalid_input",
      "`--release` has no use here: the module and the config are the release",
      {
        help: "to use an earlier release's cases, give `run` or `rehearse` --replay",
      },
    );
  }
  observeOnly();
  return hostingAgent(command);
}

export function casesIn<Parsed extends Case>(
  file: string,
  { encoding }: { readonly encoding?: string },
  parse: (record: JsonObject) => Parsed,
): Promise<Parsed[]> {
  return readCases(jsonRecords({ file, encoding, warn }), parse);
}
