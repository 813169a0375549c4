import { waitFor } from '../../../bench/wait.ts';
import { Connection } from './connection.ts';
import { type Call, describe } from './wire.ts';

/** Three connections with two channels each. */
export const CHANNELS = ['a1', 'a2', 'b1', 'b2', 'c1', 'c2'];
const CONNECTIONS = ['a', 'b', 'c'];
const FIRST_CENSUS_CHANNEL = 10;
const SPARE_CHANNEL = 9;
const MADE_UP_NAME = /(amq\.gen-|amq\.ctag-)[\w-]{22}|(amq\.rabbitmq\.reply-to\.)[\w+/=.@-]{10,}/g;
const CONSUMER_STREAM = /^basic\.(consume-ok|deliver)$/;

/** Calls that one channel sends without waiting in between. */
export interface Step {
  readonly channel: string;
  readonly calls: readonly Call[];
}

/** What a channel heard (`a1`), or its connection (`a0`). */
export interface Heard {
  readonly channel: string;
  readonly call: Call;
}

/** The answers of the three connections to a passive declare. */
export interface Count {
  readonly declare: Call;
  readonly answers: readonly Call[];
}

/** Gives the names that a broker makes up numbers, in the order of their appearance. */
class Aliases {
  private readonly aliases = new Map<string, string>();
  private readonly names = new Map<string, string>();

  hide(call: Call): Call {
    return mapTexts(call, (text) =>
      text.replaceAll(MADE_UP_NAME, (name, first, second) => {
        const prefix = first ?? second;
        const count = Array.from(this.names.keys()).filter((alias) => alias.startsWith(prefix)).length;
        const alias = this.aliases.get(name) ?? `${prefix}${count + 1}`;
        this.aliases.set(name, alias);
        this.names.set(alias, name);
        return alias;
      }),
    );
  }

  reveal(call: Call): Call {
    return mapTexts(call, (text) => this.names.get(text) ?? text);
  }
}

function mapTexts(value, change: (text: string) => string) {
  if (typeof value === 'string') return change(value);
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, mapTexts(each, change)]));
}

/** The words after the prefix of these errors are oigy's own: see docs/reference/rabbitmq.md. */
function withoutOwnWords(call: Call): Call {
  if (call.method === 'connection.close') return { ...call, text: call.text.split(' - ')[0] };
  if (call.method !== 'channel.close') return call;
  return { ...call, text: call.text.replace(/(invalid expiration '.*?').*/, '$1') };
}

/**
 * Answers and deliveries each keep their order, but they overtake each other. Confirms, and the cancels for a
 * deleted queue, come in any order.
 */
function placeOf({ channel, call: { method, tag, consumer } }: Heard) {
  if (method === 'basic.ack' || method === 'basic.nack')
    return `${channel} 3 ${String(tag).padStart(9, '0')}`;
  if (method === 'basic.cancel') return `${channel} 2 ${String(consumer)}`;
  return `${channel} ${CONSUMER_STREAM.test(method) ? 1 : 0}`;
}

export function linesOf(heard: readonly Heard[], counts: readonly Count[]): string[] {
  const sorted = heard.toSorted((a, b) => placeOf(a).localeCompare(placeOf(b)));
  const state = ({ method, code, messages, consumers }: Call) =>
    method === 'queue.declare-ok' ? `${messages} ready, ${consumers} consuming` : (code ?? 'exists');
  return [
    ...sorted.map(({ channel, call }) => `${channel} < ${describe(call)}`),
    ...counts.map(({ declare, answers }) => {
      const states = answers.map(state);
      return `   = ${declare.queue ?? declare.exchange}: ${new Set(states).size > 1 ? states.join(' / ') : states[0]}`;
    }),
  ];
}

/** The clients of one run, against one broker or with each connection on its own. */
export class Stage {
  private readonly connections = new Map<string, Connection>();
  private readonly aliases = new Aliases();
  /** The passive declares of all that may exist. */
  private readonly watched = new Map<string, Call>();
  private readonly quorumQueues = new Set<string>();
  /** Those between built-in exchanges would outlast the run. */
  private readonly unbinds: Call[] = [];
  private heard: Heard[] = [];

  constructor(private readonly ports: readonly number[]) {}

  /** Resolves once the step's own channel has its answers. Its effects may still be on their way. */
  async perform({ channel, calls }: Step) {
    this.heard = [];
    const connection = await this.connection(channel[0]);
    await connection.run(
      Number(channel[1]),
      calls.map((call) => this.aliases.reveal(call)),
    );
    for (const call of calls.filter(({ method }) => method === 'exchange.bind'))
      this.unbinds.push({ ...call, method: 'exchange.unbind', noWait: false });
    for (const call of [...calls, ...this.collect().map((each) => each.call)]) this.watch(call);
  }

  /** All that has been heard since the step began. */
  collect(): Heard[] {
    for (const [name, connection] of this.connections) {
      for (const id of [0, 1, 2]) {
        for (const call of connection.take(id))
          this.heard.push({ channel: `${name}${id}`, call: withoutOwnWords(this.aliases.hide(call)) });
      }
    }
    return [...this.heard];
  }

  /** Asks about every queue and exchange through every connection. */
  async census(): Promise<Count[]> {
    const declares = Array.from(this.watched.values());
    const answers = await Promise.all(
      CONNECTIONS.map(async (name) => {
        const connection = await this.connection(name);
        if (declares.length === 0) await connection.roundTrip(SPARE_CHANNEL);
        return Promise.all(
          declares.map((call, index) =>
            connection.ask(FIRST_CENSUS_CHANNEL + index, this.aliases.reveal(call)),
          ),
        );
      }),
    );
    return declares.map((declare, index) => {
      // RabbitMQ's quorum queues count whoever holds a delivery as a consumer.
      const unsaid = this.quorumQueues.has(declare.queue) ? { consumers: '?' } : {};
      return { declare, answers: answers.map((each) => ({ ...each[index], ...unsaid })) };
    });
  }

  forgetMissing(counts: readonly Count[]) {
    for (const { declare, answers } of counts)
      if (answers.every(({ code }) => code === 404)) this.watched.delete(describe(declare));
  }

  /** Leaves the broker as it was found. */
  async clear() {
    await Promise.all(Array.from(this.connections.values(), (connection) => connection.drop()));
    const connection = await this.connection('a');
    for (const { method, queue, exchange } of this.watched.values()) {
      const call = this.aliases.reveal({ method: method.replace('declare', 'delete'), queue, exchange });
      // An exclusive queue stays locked for a moment after its connection has gone.
      await waitFor(describe(call), async () => (await connection.ask(SPARE_CHANNEL, call)).code !== 405);
    }
    for (const call of this.unbinds) await connection.ask(SPARE_CHANNEL, call);
    await connection.drop();
  }

  private watch({ method, queue, exchange, passive, arguments: table }: Call) {
    if (table?.['x-queue-type'] === 'quorum') this.quorumQueues.add(queue);
    const kind = /^(queue|exchange)\.declare/.exec(method)?.[1];
    const name = (kind === 'queue' ? queue : exchange)?.replaceAll(/[\r\n]/g, '');
    if (!kind || !name || passive || /^amq\.(?!gen-)/.test(name)) return;
    const declare = { method: `${kind}.declare`, [kind]: name, passive: true };
    this.watched.set(describe(declare), declare);
  }

  private async connection(name: string) {
    if (this.connections.get(name)?.ended ?? true) {
      this.collect();
      const port = this.ports[CONNECTIONS.indexOf(name) % this.ports.length];
      this.connections.set(name, await Connection.open(port));
    }
    return this.connections.get(name)!;
  }
}
