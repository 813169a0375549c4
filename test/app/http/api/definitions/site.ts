/** One vhost of a broker, oigy or RabbitMQ, as the cases in this folder look at it. */
import { once } from 'node:events';
import amqplib from 'amqplib';
import { onTestFinished } from 'vitest';
import { openSender, startRhea } from '../../../../broker/protocols/amqp10/clients.ts';
import { apiOf } from '../../../../support/api.ts';

export const PASSWORD = 'a password';
const ALL = { configure: '.*', write: '.*', read: '.*' };

/** A definitions file, and what clients must then find. */
export interface Case {
  readonly name: string;
  /** Entries that name no vhost get the case's own. Users are of the whole broker, so each case has others. */
  readonly file: Record<string, unknown>;
  /** Rewrites the file's text, for what `JSON.stringify` can't write. */
  readonly respell?: (text: string) => string;
  readonly observe: (site: Site) => Promise<unknown>;
  readonly expected: unknown;
}

export const user = (name, more = {}) => ({ name, password: PASSWORD, tags: ['management'], ...more });
export const permission = (name, patterns = {}) => ({ user: name, ...ALL, ...patterns });
export const queue = (name, table = {}) => ({ name, durable: true, auto_delete: false, arguments: table });
export const QUORUM = { 'x-queue-type': 'quorum' };

/** The broker's own words for an error of amqplib's. */
const wordsOf = ({ message }) => /with message "(.*)"$/s.exec(message)?.[1] ?? message;

export class Site {
  readonly api;

  constructor(
    private readonly broker: { amqpPort: number; httpUrl: string },
    readonly vhost: string,
  ) {
    this.api = apiOf(broker);
  }

  async import({ file, respell = (text) => text }: Case): Promise<void> {
    const placed = Object.entries({ vhosts: [{}], ...file }).map(([section, entries]) => {
      if (!Array.isArray(entries) || section === 'users') return [section, entries];
      return [
        section,
        entries.map((entry) => ({ [section === 'vhosts' ? 'name' : 'vhost']: this.vhost, ...entry })),
      ];
    });
    const response = await fetch(`${this.broker.httpUrl}/api/definitions`, {
      method: 'POST',
      headers: { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' },
      body: respell(JSON.stringify(Object.fromEntries(placed))),
    });
    // RabbitMQ answers with no body.
    const text = await response.text();
    if (!response.ok || JSON.parse(text || '{}').left_out?.length > 0)
      throw new Error(`the import gave ${text}`);
  }

  apiAs(name: string) {
    return apiOf(this.broker, `${name}:${PASSWORD}`);
  }

  async connect(username = 'guest', password = username === 'guest' ? 'guest' : PASSWORD) {
    const { amqpPort: port } = this.broker;
    const address = { hostname: '127.0.0.1', port, username, password, vhost: this.vhost };
    const connection = await amqplib.connect(address, { noDelay: true });
    onTestFinished(() => connection.close().catch(() => {}));
    return connection.on('error', () => {});
  }

  admits(name: string, password?: string): Promise<boolean> {
    return this.connect(name, password).then(
      () => true,
      () => false,
    );
  }

  /** Does it on a new channel, and gives "ok" or the broker's refusal. */
  async attempt(name: string, act: (channel: amqplib.ConfirmChannel) => unknown): Promise<string> {
    const channel = await (await this.connect(name)).createConfirmChannel();
    const refused = once(channel, 'error').then(([error]) => wordsOf(error));
    try {
      await act(channel);
      await channel.waitForConfirms();
      return 'ok';
    } catch {
      return refused;
    }
  }

  /** Whether a message over AMQP 1.0 is accepted. RabbitMQ refuses by ending the session, and oigy by rejecting. */
  async accepts10(username: string, address: string | undefined, message: object): Promise<boolean> {
    const connection = startRhea(this.broker, {
      username,
      password: PASSWORD,
      hostname: `vhost:${this.vhost}`,
    });
    const ended = Promise.race(['session_error', 'sender_error'].map((event) => once(connection, event)));
    const sender = await openSender(connection, { target: { address } });
    return (await Promise.race([sender.post({ body: 'x', ...message }), ended])) === 'accepted';
  }

  /** Takes a queue's messages, and gives their bodies. */
  async drain(name: string): Promise<string[]> {
    const channel = await (await this.connect()).createChannel();
    const bodies = [];
    for (let next; (next = await channel.get(name, { noAck: true })); ) bodies.push(String(next.content));
    return bodies;
  }

  /** How many of nine messages each queue keeps. */
  async kept(...names: string[]): Promise<Record<string, number>> {
    const channel = await (await this.connect()).createConfirmChannel();
    const countOf = async (name) => {
      for (let sent = 0; sent < 9; sent++)
        await new Promise((resolve) => channel.sendToQueue(name, Buffer.from('x'), {}, resolve));
      return [name, (await channel.purgeQueue(name)).messageCount];
    };
    return Object.fromEntries(await Promise.all(names.map(countOf)));
  }
}

/** Imports the case's file into a vhost of its own, and gives what clients find there. */
export async function observed(broker, each: Case): Promise<unknown> {
  const site = new Site(broker, each.name.replaceAll(/\W+/g, '-'));
  await site.import(each);
  return each.observe(site);
}
