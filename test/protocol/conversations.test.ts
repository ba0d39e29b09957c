import { openSupport } from "../support/gate.ts";
import { onBothLedgers } from "../support/ledgers.ts";
import { conversations } from "./conversations.ts";
import { openRemoteSupport } from "./served.ts";

onBothLedgers("the local transport", (newLedger) =>
  conversations(async (config, url) => {
    const opened = await openSupport(config, url ?? (await newLedger()));
    return { ...opened, spec: opened.agent.spec };
  }),
);

onBothLedgers("the remote transport", (newLedger) =>
  conversations(async (config, url) => openRemoteSupport(config, url ?? (await newLedger()))),
);
