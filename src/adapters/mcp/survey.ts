import { createRequire } from "node:module";
import { errorReply, isRequest, RESERVED } from "./messages.ts";
import { type Connect, Server, serverFailed } from "./server.ts";
import { LIST_MS, listTools, type ToolList } from "./tool-list.ts";

const WITH_HANDSHAKE = "2025-11-25";
const WITHOUT_HANDSHAKE = "2026-07-28";
/** Some servers offer a tool only to a client that could answer its questions. */
const CAPABILITIES = { sampling: {}, elicitation: { form: {}, url: {} } };

/** Connects to a server only to list its tools, in either generation of the protocol. It calls none of them. */
export async function surveyTools(connect: Connect): Promise<ToolList> {
  const server: Server = new Server(connect, {
    onMessage: (message) => {
      if (isRequest(message)) server.tell({ id: message.id, ...errorReply(new Error("this client only lists tools")) });
    },
    onNoise: () => undefined,
    // Whichever request is open fails with it.
    onFailure: () => undefined,
  });
  const { version } = createRequire(import.meta.url)("../../../package.json") as { version: string };
  const clientInfo = { name: "shadowgate", version };
  const signal = AbortSignal.timeout(LIST_MS);
  try {
    const greeting = { protocolVersion: WITH_HANDSHAKE, capabilities: CAPABILITIES, clientInfo };
    const { error } = await server.ask("initialize", greeting, { signal }).catch((failure: unknown) => {
      throw signal.aborted ? serverFailed(`did not answer within ${LIST_MS / 1_000} seconds`) : failure;
    });
    if (!error) server.tell({ method: "notifications/initialized" });
    const meta = {
      [`${RESERVED}protocolVersion`]: WITHOUT_HANDSHAKE,
      [`${RESERVED}clientCapabilities`]: CAPABILITIES,
      [`${RESERVED}clientInfo`]: clientInfo,
    };
    return await listTools(server, error ? meta : {});
  } finally {
    await server.close();
  }
}
