import type { Pump } from '../transfer/index.ts';
import { messageOf, Throttle } from '../../../runtime/index.ts';
import { BRIDGE_QUEUE_PREFIX } from '../bridged.ts';
import { configOf } from './config.ts';
import { type BridgeDefinition, ownQueueOf } from './definition.ts';
import { type BridgeParts, bindingsOf, capacityOf, connectAs, using } from './local-end.ts';
import { StoredOffset } from './offsets.ts';
import { bridgesIn, keyOf, SECTIONS } from './store.ts';

/** A running bridge's state and counters. Brokers send this JSON to each other, and it is the body of events. */
export interface BridgeFigures {
  readonly vhost: string;
  readonly name: string;
  readonly state: Pump['state'];
  readonly reason: string | null;
  readonly forwarded: number;
  readonly refused: number;
  readonly looped: number;
}

interface Running {
  readonly definition: BridgeDefinition;
  pump?: Pump;
  offset?: StoredOffset;
}

function halt({ pump, offset }: Running): void {
  pump?.stop();
  offset?.flush();
}

function figuresOf({ definition: { vhost, name }, pump }: Running): BridgeFigures {
  const counts = pump?.counts ?? { forwarded: 0, refused: 0, looped: 0 };
  return { vhost, name, state: pump?.state ?? 'starting', reason: pump?.reason ?? null, ...counts };
}

/** Runs each bridge whose own queue has its home on this broker. Recovery thus moves a bridge by moving that queue. */
export class BridgeRunner {
  private readonly running = new Map<string, Running>();
  private readonly subscriptions: (() => void)[];
  private readonly reviews: Throttle;
  private isCaughtUp = false;

  constructor(private readonly parts: BridgeParts) {
    const { catalog } = parts.federation;
    this.reviews = new Throttle(parts.runtime.clock, () => this.isCaughtUp && this.review());
    this.subscriptions = [
      catalog.valueChanged.on(({ section, name }) => {
        if (!SECTIONS.includes(section)) return;
        this.reviews.request();
        // This runs after the review, which restarts a changed bridge. A bridge that was put unchanged retries at once.
        parts.runtime.clock.defer(() => this.running.get(name)?.pump?.retryNow());
      }),
      catalog.exchanges.changed.on(({ item: { definition } }) => {
        for (const { definition: bridge } of this.running.values())
          if (bridge.vhost === definition.vhost && bridge.source.exchange === definition.name)
            parts.runtime.clock.defer(() => void this.rebind(bridge));
      }),
      catalog.queues.changed.on(({ item }) => {
        if (item.definition.name.startsWith(BRIDGE_QUEUE_PREFIX)) this.reviews.request();
      }),
    ];
    void catalog.caughtUp.then(() => {
      this.isCaughtUp = true;
      this.reviews.request();
    });
  }

  figures(): BridgeFigures[] {
    return Array.from(this.running.values(), figuresOf);
  }

  stop(): void {
    this.reviews.stop();
    for (const unsubscribe of this.subscriptions.splice(0)) unsubscribe();
    for (const running of this.running.values()) halt(running);
    this.running.clear();
  }

  /** Deleting an exchange deletes its bindings. If it is declared again, the bridge would run but receive nothing. */
  private async rebind(bridge: BridgeDefinition): Promise<void> {
    if (this.running.get(keyOf(bridge.vhost, bridge.name))?.definition !== bridge) return;
    const { federation, runtime } = this.parts;
    if (federation.catalog.exchanges.get(bridge.vhost, bridge.source.exchange ?? '') === undefined) return;
    try {
      await using(connectAs(this.parts, bridge.vhost), async (client) => {
        await Promise.all(bindingsOf(bridge).map((binding) => client.bind(binding)));
      });
    } catch (error) {
      runtime.log.warn({ bridge: bridge.name, cause: messageOf(error) }, "a bridge couldn't bind its queue");
    }
  }

  /** Stops the bridges that have changed or moved away, and starts those that should run here. */
  private review(): void {
    const { catalog, self } = this.parts.federation;
    const { log } = this.parts.runtime;
    const isHere = (bridge: BridgeDefinition): boolean =>
      catalog.queues.get(bridge.vhost, ownQueueOf(bridge))?.placement.home === self.broker;
    const here = bridgesIn(catalog).filter(isHere);
    const wanted = new Map(here.map((each) => [keyOf(each.vhost, each.name), each]));
    for (const [key, running] of this.running) {
      if (JSON.stringify(wanted.get(key)) === JSON.stringify(running.definition)) continue;
      halt(running);
      this.running.delete(key);
    }
    for (const [key, definition] of wanted) {
      if (this.running.has(key)) continue;
      this.start(key, { definition }).catch((error: unknown) =>
        log.error({ bridge: definition.name, cause: messageOf(error) }, "a bridge couldn't start"),
      );
    }
  }

  private async start(key: string, running: Running): Promise<void> {
    const { runtime, core, federation } = this.parts;
    const { vhost, name: bridge } = running.definition;
    this.running.set(key, running);
    const bridging = await import('../transfer/index.ts');
    if (this.running.get(key) !== running) return;
    let announcedState = '';
    running.offset = new StoredOffset(federation.catalog, runtime.clock, running.definition);
    const host = {
      runtime,
      offsets: running.offset,
      windowShare: this.parts.windowShare,
      capacityOf: (queue: string) => capacityOf(this.parts, vhost, queue),
      localSite: () => `${core.federationId()} ${vhost}`,
      connect: (user?: string) => connectAs(this.parts, vhost, user),
      changed: (): void => {
        const figures = figuresOf(running);
        if (figures.state === announcedState) return;
        announcedState = figures.state;
        if (figures.reason === null) runtime.log.info({ vhost, bridge }, 'a bridge is running');
        else runtime.log.warn({ vhost, bridge, reason: figures.reason }, 'a bridge is waiting');
        core.management.announce(`bridge.${figures.state}`, figures);
      },
    };
    running.pump = new bridging.Pump(host, configOf(running.definition));
  }
}
