// One process of a fleet. It wraps the ledger's `transact`, so that a ticket can pause or die at any point of its way
// with no hook in the product.
import { AsyncLocalStorage } from "node:async_hooks";
import { openGate } from "../../../dist/index.js";
import { Ledger } from "../../../dist/ledger/ledger.js";
import { openDesk } from "./desk.js";

const journeys = new AsyncLocalStorage();
const paused = new Map();
let gate;
let desk;

function reach(point) {
  const journey = journeys.getStore();
  journey?.points.push(point);
  if (point === journey?.dieAt) process.kill(process.pid, "SIGKILL");
  if (point !== journey?.pauseAt) return undefined;
  return new Promise((goOn) => {
    paused.set(journey.id, { journey, goOn });
    journey.reply({ paused: point });
  });
}

// oxlint-disable-next-line typescript/unbound-method -- It is called with a ledger as `this`.
const { transact } = Ledger.prototype;
Ledger.prototype.transact = async function (access, work) {
  const journey = journeys.getStore();
  if (!journey) return transact.call(this, access, work);
  const name = `transaction ${++journey.transactions}`;
  await reach(`before ${name}`);
  const result = await transact.call(this, access, function* () {
    const value = yield* work();
    void reach(`inside ${name}`);
    return value;
  });
  await reach(`after ${name}`);
  return result;
};

const COMMANDS = {
  async open({ url, support, payments }, reply) {
    await gate?.close();
    gate = await openGate({ config: { agents: { support } }, ledger: url });
    desk = openDesk(await gate.agent("support"), payments, reach);
    reply({});
  },
  async handle(ticket, reply) {
    const journey = { ...ticket, reply, points: [], transactions: 0 };
    const answer = await journeys.run(journey, () => desk(ticket)).catch(failure);
    journey.reply({ ...answer, points: journey.points });
  },
  async goOn(id, reply) {
    const { journey, goOn } = paused.get(id);
    paused.delete(id);
    journey.reply = reply;
    goOn();
  },
  async memory(_, reply) {
    globalThis.gc();
    reply(process.memoryUsage());
  },
};

function failure(error) {
  return { error: error.code ?? error.message, message: error.message };
}

process.on("message", ({ number, command, input }) => {
  const reply = (answer) => process.send({ number, answer });
  COMMANDS[command](input, reply).catch((error) => reply(failure(error)));
});
process.on("disconnect", () => process.exit());
