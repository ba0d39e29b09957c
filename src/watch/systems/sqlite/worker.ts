import { parentPort, workerData } from "node:worker_threads";
import { messageOf } from "../../../base/errors.ts";
import { Mirror, type MirrorOptions } from "./mirror.ts";

const mirror = new Mirror(workerData as MirrorOptions);

// Calls are answered in order, so an answer needs no id.
parentPort?.on("message", ([method, argument]: [keyof Mirror, never]) => {
  try {
    parentPort?.postMessage({ value: mirror[method](argument) });
  } catch (error) {
    parentPort?.postMessage({ error: messageOf(error) });
  }
});
