import { onTestFinished } from 'vitest';
import { bindClientPort } from '../../../../app/network/ports.ts';
import type { Client, Core } from '../../../../broker/core/index.ts';
import type { Delivery, Receipt, Sink } from '../../../../broker/federation/index.ts';
import { listenForClients } from '../../../../broker/protocols/listener/index.ts';
import { Message, MessageFormat, NO_TTL } from '../../../../broker/model/index.ts';
import { type Clock, realClock, seededRandom, silentLog } from '../../../../runtime/index.ts';

/** Timers fire only when the test moves the time. */
class ManualClock implements Clock {
  readonly timers = new Set<{ at: number; run: () => void }>();
  private time = 0;

  now = () => this.time;
  defer = (run: () => void) => realClock.defer(run);

  after(delayMs: number, run: () => void) {
    const timer = { at: this.time + delayMs, run };
    this.timers.add(timer);
    return { cancel: () => void this.timers.delete(timer) };
  }

  advance(ms: number) {
    this.time += ms;
    for (const timer of this.timers) if (timer.at <= this.time && this.timers.delete(timer)) timer.run();
  }
}

export function gate<Value = void>() {
  let open!: (value: Value) => void;
  const opened = new Promise<Value>((resolve) => (open = resolve));
  return { open, opened };
}

/**
 * The real listener and adapter over a core that the test plays, for what a real core can't be made to do on
 * cue: stay congested, answer late, or settle out of order. `events` is what the adapter has asked of it.
 */
export async function startScriptedBroker(script: Partial<Client> = {}, maxConnections = 1000) {
  const clock = new ManualClock();
  const events: string[] = [];
  const errors: unknown[] = [];
  const receipts: Receipt[] = [];
  const sinks: Sink[] = [];
  const waitingForRoom: (() => void)[] = [];
  const state = { congested: false, onWake: (_sink: Sink) => {} };
  const info = (name: string) => ({ name, messages: 0, consumers: 0 });
  const done = async () => {};
  const client: Client = {
    user: { name: 'guest', administrator: true },
    vhost: '/',
    declareExchange: done,
    checkExchange: done,
    route: () => [],
    deleteExchange: done,
    bind: done,
    unbind: done,
    declareQueue: async ({ name }) => info(name),
    checkQueue: async (name) => info(name),
    purgeQueue: async () => 0,
    deleteQueue: async () => 0,
    get: async () => undefined,
    publish(message, receipt) {
      events.push(`publish ${message.routingKey}`);
      if (receipt) receipts.push(receipt);
      return state.congested ? 'congested' : 'routed';
    },
    whenRoom: (resume) => void waitingForRoom.push(resume),
    async consume(queue, sink) {
      sinks.push(sink);
      return {
        wake: () => state.onWake(sink),
        drain: done,
        cancel: async () => void events.push(`cancel ${queue}`),
      };
    },
    abandon() {},
    close: () => void events.push('close'),
    ...script,
  };
  const core: Core = { login: async () => client.user, connect: () => client };
  const log = { ...silentLog, error: (fields: unknown) => void errors.push(fields) };
  const runtime = { clock, random: seededRandom(1), log };
  const options = {
    runtime,
    core,
    node: 'a',
    version: '1.2.3',
    maxConnections,
    maxRefusals: 100,
    listen: (accept) => bindClientPort({ host: '127.0.0.1', port: 0 }, accept, log),
  };
  const listener = await listenForClients(options);
  onTestFinished(async () => {
    const closing = listener.close();
    clock.advance(60_000);
    await closing;
  });
  return {
    ...{ port: listener.port, listener, options, clock, events, errors, receipts, sinks, state },
    makeRoom() {
      state.congested = false;
      for (const resume of waitingForRoom.splice(0)) resume();
    },
    delivery: (name: string, body = Buffer.from(name)): Delivery => ({
      message: new Message(MessageFormat.amqp091, '', name, false, 0, NO_TTL, Buffer.alloc(2), body),
      redelivered: false,
      returns: 0,
      ack: () => void events.push(`ack ${name}`),
      reject: () => void events.push(`reject ${name}`),
      requeue: () => void events.push(`requeue ${name}`),
    }),
  };
}
