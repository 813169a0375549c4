import { type Clock, messageOf, sleep } from '../../runtime/index.ts';

const RETRY_MS = 100;
/** An attempt needs a timeout, because a frozen broker accepts the connection and never answers. */
const ATTEMPT_MS = 5000;
const MAX_DROPS = 1000;

export interface Drop {
  readonly atMs: number;
  readonly broker: string;
  readonly reason: string;
}

export interface ClientEnvironment {
  /** This clock's zero is the start of the run. */
  readonly clock: Clock;
  /** Each broker's URL, by its name. A restart may change one. */
  readonly urls: ReadonlyMap<string, string>;
}

/** Keeps a publisher or a consumer connected. After a drop it tries each broker in turn, as an application would. */
export class ReconnectingClient<Client extends { close(): Promise<void> }> {
  client: Client | undefined;
  readonly drops: Drop[] = [];
  private closed = false;

  constructor(
    private readonly environment: ClientEnvironment,
    public broker: string,
    private readonly open: (url: string, dropped: (reason: string) => void) => Promise<Client>,
    private readonly changed: () => void,
  ) {}

  /** Makes the first connection, and rejects if that fails. `what` names the client in the error. */
  async connect(what: string): Promise<void> {
    try {
      this.adopt(await this.attempt(this.broker), this.broker);
    } catch (error) {
      throw new Error(`${what} on broker ${this.broker}: ${messageOf(error)}`);
    }
  }

  /** Tries the brokers in turn until one accepts, or until `close`. */
  async reconnect(): Promise<void> {
    const { clock, urls } = this.environment;
    const brokers = [...urls.keys()];
    for (let at = brokers.indexOf(this.broker); !this.closed; at++) {
      const broker = brokers[at % brokers.length] as string;
      const attempt = this.attempt(broker).catch(() => undefined);
      const client = await Promise.race([attempt, sleep(clock, ATTEMPT_MS)]);
      if (client !== undefined && !this.closed) return this.adopt(client, broker);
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
    const client: Client = await this.open(this.environment.urls.get(broker) as string, (reason) => {
      if (this.client !== client) return;
      this.client = undefined;
      if (this.drops.length < MAX_DROPS)
        this.drops.push({ atMs: this.environment.clock.now(), broker, reason });
      this.changed();
      void sleep(this.environment.clock, RETRY_MS).then(() => this.reconnect());
    });
    return client;
  }

  private adopt(client: Client, broker: string): void {
    this.client = client;
    this.broker = broker;
    this.changed();
  }
}
