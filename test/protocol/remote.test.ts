import { onBothLedgers } from "../support/ledgers.ts";
import { conformance } from "./conformance.ts";
import { openRemoteSupport } from "./served.ts";

onBothLedgers("the remote transport", (newLedger) =>
  conformance(async (config, url) => openRemoteSupport(config, url ?? (await newLedger()))),
);
