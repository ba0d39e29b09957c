import { openSupport } from "../support/gate.ts";
import { onBothLedgers } from "../support/ledgers.ts";
import { conformance } from "./conformance.ts";

onBothLedgers("the local transport", (newLedger) =>
  conformance(async (config, url) => {
    const opened = await openSupport(config, url ?? (await newLedger()));
    return { ...opened, spec: opened.agent.spec };
  }),
);
