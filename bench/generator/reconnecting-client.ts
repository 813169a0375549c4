import { type Clock, messageOf, sleep } from '../../runtime/index.ts';

const RETRY_MS = 100;
/** A frozen broker accepts a connection and says nothing. */
const ATTEMPT_MS = 5000;
const MOST_DROPS = 1000;

export interface Drop {
  readonly atMs: number;
  readonly broker: string;
  readonly reason: string;
}

export interface Place {
  /** It counts from the run's start. */
  readonly clock: Clock;
  /** By broker. A restart may change one. */
  readonly urls: ReadonlyMap<string, string>;
}

/** A client's connection. When it is dropped, the client tries each broker in turn, as an application would. */
export class Seat<Client extends { close(): Promise<void> }> {
  client: Client | undefined;
  readonly drops: Drop[] = [];
  private closed = false;

  constructor(
    private readonly place: Place,
    public broker: string,
    private readonly connect: (url: string, dropped: (reason: string) => void) => Promise<Client>,
    private readonly changed: () => void,
  ) {}

  /** Rejects if its own broker won't have it. */
  async take(what: string): Promise<void> {
    try {
      this.sit(await this.attempt(this.broker), this.broker);
    } catch (error) {
      throw new Error(`${what} on broker ${this.broker}: ${messageOf(error)}`);
    }
  }

  /** Tries until a broker has it, or it is closed. */
  async seek(): Promise<void> {
    const { clock, urls } = this.place;
    const brokers = [...urls.keys()];
    for (let at = brokers.indexOf(this.broker); !this.closed; at++) {
      const broker = brokers[at % brokers.length] as string;
      const attempt = this.attempt(broker).catch(() => undefined);
      const client = await Promise.race([attempt, sleep(clock, ATTEMPT_MS)]);
      if (client !== undefined && !this.closed) return this.sit(client, broker);
      void attempt.then((late) => late?.close());
      await sleep(clock, RETRY_MS);
    }
  }

  async close(): Promise<void> {
    const { client } = this;
    this.closed = true;
    this.client = undefined;
    await client?.close();
  }

  private async attempt(broker: string): Promise<Client> {
    const client: Client = await this.connect(this.place.urls.get(broker) as string, (reason) => {
      if (this.client !== client) return;
      this.client = undefined;
      if (this.drops.length < MOST_DROPS) this.drops.push({ atMs: this.place.clock.now(), broker, reason });
      this.changed();
      void sleep(this.place.clock, RETRY_MS).then(() => this.seek());
    });
    return client;
  }

  private sit(client: Client, broker: string): void {
    this.client = client;
    this.broker = broker;
    this.changed();
  }
}
