import { encode, Method } from '../../../../broker/protocols/amqp091/index.ts';
import type { Message } from '../../../../broker/model/index.ts';
import { encodeProperties } from '../../../../broker/codec/amqp091/index.ts';
import type { RemoteChannel, CloseError } from './channel.ts';
import type { RemoteConnection } from './connection.ts';

const REMEMBERED_ROUTES = 16_384;
const EMPTY = { properties: encodeProperties({}), body: Buffer.alloc(0) };

interface Probe {
  readonly route: string;
  readonly exchange: string;
  readonly routingKey: string;
  answer(refusal: string | undefined): void;
}

/**
 * Tests whether the remote broker lets the bridge publish with a routing key, before a real message uses it. A broker
 * refuses by closing the channel, and the messages before the refused one would then never be confirmed. So the test
 * publishes an empty message in a transaction on another channel, and rolls it back.
 */
export class RouteProbe {
  private readonly allowed = new Set<string>();
  private readonly answers = new Map<string, Promise<string | undefined>>();
  /** The unanswered probes, oldest first. The first `sent` of them are in flight. */
  private readonly probes: Probe[] = [];
  private sent = 0;
  /** A refusal wastes the probes behind it, so after one the probes are sent in a window that grows from 1. */
  private window = Infinity;
  private channel: RemoteChannel | undefined;

  constructor(
    private readonly connection: RemoteConnection,
    private readonly isByRoute: (error: CloseError) => boolean,
  ) {}

  check({ exchange, routingKey }: Message): Promise<string | undefined> | undefined {
    const route = `${exchange.length} ${exchange}${routingKey}`;
    if (this.allowed.has(route)) return undefined;
    const answer =
      this.answers.get(route) ??
      new Promise((resolve) => this.probes.push({ route, exchange, routingKey, answer: resolve }));
    this.answers.set(route, answer);
    this.sendProbes();
    return answer;
  }

  private sendProbes(): void {
    for (; this.sent < Math.min(this.probes.length, this.window); this.sent++) {
      const channel = (this.channel ??= this.openChannel());
      channel.publish({ ...(this.probes[this.sent] as Probe), ...EMPTY }, false);
      channel.request(encode(Method.txRollback), () => {
        this.sent--;
        this.window++;
        this.answerOldest(undefined);
      });
    }
  }

  private openChannel(): RemoteChannel {
    const channel = this.connection.channel({
      closed: (error) => {
        this.channel = undefined;
        this.sent = 0;
        this.window = 1;
        // Any other refusal says nothing about this route. If it holds for the message too, sending that will show it.
        this.answerOldest(this.isByRoute(error) ? error.message : undefined);
      },
    });
    channel.request(encode(Method.txSelect));
    return channel;
  }

  private answerOldest(refusal: string | undefined): void {
    const probe = this.probes.shift();
    if (probe === undefined) return;
    if (this.allowed.size >= REMEMBERED_ROUTES) this.allowed.clear();
    if (refusal === undefined) this.allowed.add(probe.route);
    this.answers.delete(probe.route);
    probe.answer(refusal);
    this.sendProbes();
  }
}
