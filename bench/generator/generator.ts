import { type Clock, sleep } from '../../runtime/index.ts';
import type { Flow } from '../scenario/scenario.ts';
import type { Driver, Route } from './driver.ts';
import type { Span } from './recorder.ts';
import { type Counts, type FlowResult, Traffic } from './traffic.ts';
import { Visitors, type VisitorCounts } from './churn-clients.ts';

const LOOK_MS = 20;
const FILL_PATIENCE_MS = 60_000;

export interface Job extends Span {
  readonly flows: readonly { readonly flow: Flow; readonly route: Route }[];
  readonly urls: ReadonlyMap<string, string>;
  readonly idleConnections: number;
  readonly churnPerSecond: number;
}

export interface Outcome {
  readonly flows: readonly FlowResult[];
  readonly visitors: VisitorCounts;
}

/** Every call is a promise, so that it can be made from another process. */
export interface Generator {
  readonly pid?: number | undefined;
  /** Connects, and publishes the backlogs. */
  prepare(job: Job): Promise<void>;
  /** `startMs` is on the clock that all share, and may be a little ahead. */
  start(startMs: number): Promise<void>;
  moved(urls: ReadonlyMap<string, string>): Promise<void>;
  counts(): Promise<Map<string, Counts>>;
  end(): Promise<void>;
  close(): Promise<Outcome>;
}

/** Runs some of a scenario's flows in this process. */
export class LocalGenerator implements Generator {
  private traffic: Traffic[] = [];
  private visitors: Visitors | undefined;
  private readonly urls = new Map<string, string>();
  /** Until the start, every time is long before it. */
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
    const place = { clock: this.clock, urls: this.urls };
    this.traffic = job.flows.map(
      ({ flow, route }) => new Traffic(flow, route, this.drivers[flow.protocol], place, job),
    );
    for (const each of this.traffic) await each.connectPublishers();
    for (const each of this.traffic) await this.filled(each);
    for (const each of this.traffic) await each.connectConsumers();
    this.visitors = new Visitors(place, job.churnPerSecond);
    await this.visitors.connect(job.idleConnections);
  }

  async start(startMs: number): Promise<void> {
    this.startMs = startMs;
    await sleep(this.shared, Math.max(0, -this.clock.now()));
    for (const each of this.traffic) each.start();
    this.visitors?.start();
  }

  async moved(urls: ReadonlyMap<string, string>): Promise<void> {
    for (const [broker, url] of urls) this.urls.set(broker, url);
  }

  async counts(): Promise<Map<string, Counts>> {
    return new Map(this.traffic.map((each) => [each.flow.name, each.counts()]));
  }

  async end(): Promise<void> {
    for (const each of this.traffic) each.end();
    this.visitors?.stop();
  }

  async close(): Promise<Outcome> {
    const flows = await Promise.all(this.traffic.map((each) => each.close()));
    return { flows, visitors: (await this.visitors?.close()) ?? { visits: 0, failed: 0 } };
  }

  private async filled(traffic: Traffic): Promise<void> {
    let [confirmed, sinceMs] = [0, this.clock.now()];
    while (!traffic.isFilled) {
      await sleep(this.clock, LOOK_MS);
      const now = traffic.counts().confirmed;
      if (now > confirmed) [confirmed, sinceMs] = [now, this.clock.now()];
      if (this.clock.now() - sinceMs > FILL_PATIENCE_MS)
        throw new Error(
          `the broker stopped taking the backlog of ${traffic.flow.name} after ${confirmed} messages`,
        );
    }
  }
}
