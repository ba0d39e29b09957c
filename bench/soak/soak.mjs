import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Ledger } from "../../dist/ledger/ledger.js";
import { audit } from "../../test/support/fleet/audit.js";
import { startWorker } from "../../test/support/fleet/process.js";
import { openDisk } from "./disk.mjs";
import { Load } from "./load.mjs";
import { goToCanary, SUPPORT } from "./rollout.mjs";
import { STORES } from "./stores.mjs";
import { auditWrites, startProxy, startService } from "./watch.mjs";

const WORKERS = 3;
const LANES_EACH = 2;
const WATCHED_SHARE = 0.2;
const MEMORY_SAMPLES = 10;
const GIVE_UP_MS = 120_000;

/** One kind of ledger under load and faults. `defer` registers what must be undone, however the soak ends. */
export class Soak {
  #faults = { workers_killed: 0, proxies_killed: 0 };
  #memory = [];
  #load = new Load(() => (Math.random() < WATCHED_SHARE ? { payAt: this.#proxy.url } : {}));
  /** Promises of workers. The first is never killed. */
  #workers = [];
  #kind;
  #defer;
  #payments;
  #disk;
  #store;
  #service;
  #proxy;

  constructor(kind, defer) {
    this.#kind = kind;
    this.#defer = defer;
  }

  async prepare(root, mayMount) {
    const dir = join(root, this.#kind);
    mkdirSync(join(dir, "disk"), { recursive: true });
    this.#payments = join(dir, "payments.jsonl");
    this.#disk = openDisk(join(dir, "disk"), mayMount);
    this.#defer(this.#disk.close);
    this.#store = await STORES[this.#kind](join(dir, "disk"));
    this.#defer(this.#store.stop);
    await goToCanary(this.#store.url, this.#payments);
    this.#service = await startService(dir, this.#payments);
    this.#defer(() => this.#service.close());
    this.#workers = Array.from({ length: WORKERS }, () => this.#newWorker());
    await Promise.all([...this.#workers, this.#newProxy()]);
  }

  async run(ms) {
    this.#defer(() => (this.#load.isRunning = false));
    const lanes = this.#workers.flatMap((_, index) => Array(LANES_EACH).fill(() => this.#workers[index]));
    await Ledger.use(this.#store.url, {}, (ledger) =>
      Promise.all([
        ...lanes.map((current) => this.#load.deliverTo(current)),
        this.#load.answerRequests(ledger),
        this.#sampleMemory(ms),
        this.#injectFaults(ms),
      ]),
    );
    await this.#proxy.end("SIGTERM");
    for (const worker of this.#workers) await (await worker).kill();
  }

  async result() {
    const { told, counts, errors } = this.#load;
    const { payments, live, handedBack, unknown, broken } = await audit(this.#store.url, this.#payments, told);
    const writes = await Ledger.use(this.#store.url, {}, (ledger) => auditWrites(ledger, this.#service));
    const ended = { live: live.size, payments: payments.length, handed_back: handedBack.size, unknown: unknown.size };
    return {
      ledger: this.#kind,
      full_disk: this.#disk.kind,
      load: { ...counts, ...ended, ...writes.counts },
      faults: this.#faults,
      errors,
      broken: { ...broken, ...writes.broken },
      memory: this.#memory,
    };
  }

  /**
   * The disk fills half way through. The proxy is killed only before that: it never blocks a write, so what it cannot
   * note on a full disk waits in its memory.
   */
  async #injectFaults(ms) {
    const end = performance.now() + ms;
    await this.#killUntil(end - ms / 2, true);
    await this.#fillDisk(Math.min(ms / 20, 5_000));
    await this.#killUntil(end, false);
    this.#load.isRunning = false;
  }

  async #killUntil(end, mayKillProxy) {
    let round = 0;
    do {
      await sleep(Math.random() * 2_000);
      await this.#moreWork();
      const index = 1 + Math.floor(Math.random() * (WORKERS - 1));
      const killed = (await this.#workers[index]).kill();
      this.#workers[index] = killed.then(() => this.#newWorker());
      this.#faults.workers_killed += 1;
      await Promise.all([this.#workers[index], mayKillProxy && round++ % 10 === 0 && this.#killProxy()]);
    } while (performance.now() < end);
    await this.#moreWork();
  }

  async #killProxy() {
    await this.#proxy.end("SIGKILL");
    this.#faults.proxies_killed += 1;
    await this.#newProxy();
  }

  async #fillDisk(holdMs) {
    const refusals = () => this.#load.errors.ledger_unavailable ?? 0;
    const before = refusals();
    const pids = [...(await Promise.all(this.#workers)), this.#proxy].map(({ pid }) => pid);
    this.#disk.fill(this.#store.writers(pids));
    await until("the full disk refused nothing", () => refusals() > before);
    await sleep(holdMs);
    this.#disk.free();
    this.#store.recover();
  }

  /** Waits for each kind of work, so that even the shortest soak on the slowest machine has some between its faults. */
  #moreWork() {
    const measure = () => [this.#load.counts.shadow, this.#load.counts.approved, this.#service.keys.length];
    const before = measure();
    return until("the work has stalled", () => measure().every((count, index) => count > before[index]));
  }

  async #sampleMemory(ms) {
    const [began, steady] = [performance.now(), await this.#workers[0]];
    const megabytes = (bytes) => Number((bytes / 1e6).toFixed(1));
    for (let sample = 1; sample <= MEMORY_SAMPLES; sample += 1) {
      await sleep(Math.max(0, began + (ms * sample) / MEMORY_SAMPLES - performance.now()));
      const { heapUsed, rss, died } = await steady.memory();
      if (died) throw new Error(`the worker that is never killed ended by ${died}`);
      const second = Math.round((performance.now() - began) / 1_000);
      this.#memory.push({ second, heap_mb: megabytes(heapUsed), rss_mb: megabytes(rss) });
    }
  }

  async #newWorker() {
    const worker = startWorker();
    this.#defer(() => worker.kill());
    const { message, died } = await worker.open({ url: this.#store.url, support: SUPPORT, payments: this.#payments });
    if (message ?? died) throw new Error(`a worker could not start: ${message ?? died}`);
    return worker;
  }

  #newProxy() {
    const proxy = startProxy(this.#service, this.#store.url);
    this.#defer(() => proxy.end("SIGKILL"));
    this.#proxy = proxy;
    return proxy.listening;
  }
}

async function until(problem, isDone) {
  for (const end = performance.now() + GIVE_UP_MS; !isDone(); await sleep(20)) {
    if (performance.now() > end) throw new Error(problem);
  }
}
