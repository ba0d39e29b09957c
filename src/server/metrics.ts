import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { AgentSpec } from "../base/spec.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Status } from "../operations/schemas.ts";
import { statusOf } from "../operations/status.ts";

/** Prometheus metrics. Counters are this process's own; gauges are read from the ledger, and so cover every process. */
export class Metrics {
  readonly #ledger: Ledger;
  readonly #specs: readonly AgentSpec[];
  readonly #registry = new Registry();
  readonly contentType = this.#registry.contentType;

  readonly requests = new Histogram({
    ...this.#named("http_request_duration_seconds", "Time to answer a request"),
    labelNames: ["operation", "status"],
  });
  readonly verdicts = new Counter({
    ...this.#named("verdicts_total", "Verdicts that this server gave to remote agents"),
    labelNames: ["agent", "mode", "verdict"],
  });
  readonly #up = new Gauge(this.#named("ledger_up", "Whether the ledger could be read"));
  readonly #killed = new Gauge({ ...this.#named("killed", "Whether the agent is killed"), labelNames: ["agent"] });
  readonly #percent = new Gauge({
    ...this.#named("signed_percent", "The largest share of cases that a release is signed for"),
    labelNames: ["agent"],
  });
  readonly #waiting = new Gauge({ ...this.#named("waiting", "What waits for people"), labelNames: ["agent", "queue"] });

  constructor(ledger: Ledger, specs: readonly AgentSpec[]) {
    this.#ledger = ledger;
    this.#specs = specs;
    collectDefaultMetrics({ register: this.#registry });
  }

  async scrape(): Promise<string> {
    const statuses = await Promise.all(this.#specs.map((spec) => statusOf(this.#ledger, spec))).catch(() => undefined);
    this.#up.set(statuses ? 1 : 0);
    for (const gauge of [this.#killed, this.#percent, this.#waiting]) gauge.reset();
    for (const status of statuses ?? []) this.#show(status);
    return this.#registry.metrics();
  }

  #show({ agent, killed, percent, also_signed, waiting }: Status): void {
    this.#killed.set({ agent }, killed ? 1 : 0);
    this.#percent.set({ agent }, Math.max(percent, ...also_signed.map((other) => other.percent)));
    for (const [queue, count] of Object.entries(waiting)) this.#waiting.set({ agent, queue }, count);
  }

  #named(name: string, help: string): { name: string; help: string; registers: Registry[] } {
    return { name: `shadowgate_${name}`, help, registers: [this.#registry] };
  }
}
