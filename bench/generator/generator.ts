import { type Clock, sleep } from '../../runtime/index.ts';
import type { Flow } from '../scenario/index.ts';
import type { Driver, Route } from './driver.ts';
import type { RunTimes } from './recorder.ts';
import { type Counts, type FlowResult, RunningFlow } from './running-flow.ts';
import { ChurnClients, type ChurnCounts } from './churn-clients.ts';

const POLL_MS = 20;
const FILL_TIMEOUT_MS = 60_000;

export interface Job extends RunTimes {
  readonly flows: readonly { readonly flow: Flow; readonly route: Route }[];
  readonly urls: ReadonlyMap<string, string>;
  readonly idleConnections: number;
  readonly churnPerSecond: number;
}

export interface Outcome {
  readonly flows: readonly FlowResult[];
  readonly visitors: ChurnCounts;
}

/** Runs some of a scenario's flows. Every method is asynchronous, so that the generator can be in another process. */
export interface Generator {
  readonly pid?: number | undefined;
  /** Connects, and publishes the backlogs. */
  prepare(job: Job): Promise<void>;
  /** Starts the flows at `startMs` on the shared clock, which may be slightly in the future. */
  start(startMs: number): Promise<void>;
  /** Takes the brokers' URLs again, as a restart may have changed a port. */
  moved(urls: ReadonlyMap<string, string>): Promise<void>;
  counts(): Promise<Map<string, Counts>>;
  /** Stops the publishers, and lets the consumers take what is left. */
  end(): Promise<void>;
  close(): Promise<Outcome>;
}

/** The `Generator` that does the work, in this process. */
export class LocalGenerator implements Generator {
  private flows: RunningFlow[] = [];
  private churn: ChurnClients | undefined;
  private readonly urls = new Map<string, string>();
  /** The zero of `clock`. Until `start` it lies far in the future, so that what happens before has negative times. */
  private startMs: number;
  private readonly clock: Clock;

  constructor(
    private readonly shared: Clock,
    private readonly drivers: Readonly<Record<Flow['protocol'], Driver>>,
  ) {
    this.startMs = shared.now() + 1e9;
    this.clock = {
      now: () => shared.now() - this.startMs,
      after: (delayMs, run) => shared.after(delayMs, run),
      defer: (run) => shared.defer(run),
    };
  }

  async prepare(job: Job): Promise<void> {
    await this.moved(job.urls);
    const environment = { clock: this.clock, urls: this.urls };
    this.flows = job.flows.map(
      ({ flow, route }) => new RunningFlow(flow, route, this.drivers[flow.protocol], environment, job),
    );
    for (const each of this.flows) await each.connectPublishers();
    for (const each of this.flows) await this.awaitBacklog(each);
    for (const each of this.flows) await each.connectConsumers();
    this.churn = new ChurnClients(environment, job.churnPerSecond);
    await this.churn.connect(job.idleConnections);
  }

  async start(startMs: number): Promise<void> {
    this.startMs = startMs;
    await sleep(this.shared, Math.max(0, -this.clock.now()));
    for (const each of this.flows) each.start();
    this.churn?.start();
  }

  async moved(urls: ReadonlyMap<string, string>): Promise<void> {
    for (const [broker, url] of urls) this.urls.set(broker, url);
  }

  async counts(): Promise<Map<string, Counts>> {
    return new Map(this.flows.map((each) => [each.flow.name, each.counts()]));
  }

  async end(): Promise<void> {
    for (const each of this.flows) each.end();
    this.churn?.stop();
  }

  async close(): Promise<Outcome> {
    const flows = await Promise.all(this.flows.map((each) => each.close()));
    return { flows, visitors: (await this.churn?.close()) ?? { visits: 0, failed: 0 } };
  }

  private async awaitBacklog(running: RunningFlow): Promise<void> {
    let [confirmed, sinceMs] = [0, this.clock.now()];
    while (!running.isBacklogConfirmed) {
      await sleep(this.clock, POLL_MS);
      const now = running.counts().confirmed;
      if (now > confirmed) [confirmed, sinceMs] = [now, this.clock.now()];
      if (this.clock.now() - sinceMs > FILL_TIMEOUT_MS)
        throw new Error(
          `the broker stopped taking the backlog of ${running.flow.name} after ${confirmed} messages`,
        );
    }
  }
}
