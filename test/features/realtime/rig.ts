/** Whole simulated brokers on thin links, with subscribers that time each message on the simulator's own clock. */
import { World, type WorldPlan } from '../../../bench/sim/world.ts';
import type { SimBroker } from '../../../bench/sim/broker.ts';
import { Message, NO_TTL } from '../../../broker/model/index.ts';
import type { Contract } from '../../../features/realtime/contract/index.ts';
import { DeadlineQueue } from '../../../features/realtime/subscriptions/index.ts';
import { encodeTable } from '../../../broker/codec/amqp091/index.ts';
import { qosOf } from '../../../features/realtime/bench/contracts.ts';
import { plugins } from '../../bench/sim/features.ts';

export const MBIT = 125_000;
const ROOMY = { messagesPerSecond: 1e6, memoryBytes: 1e12, diskBytes: 1e12 };

export interface Line {
  readonly bytesPerSecond: number;
  readonly delayMs?: number;
  /** What the brokers are told. 0: nothing. */
  readonly stated?: number;
}

export function hard(bytes: number, periodMs: number, more: Partial<Contract> = {}): Contract {
  return {
    class: 'hard',
    bytes,
    periodMs,
    deadlineMs: periodMs,
    late: 'deliver',
    from: [],
    sample: false,
    ...more,
  };
}

/** `lineOf` gives the link between the brokers of two indexes, the lower first. */
export async function rig(plan: WorldPlan, lineOf: (a: number, b: number) => Line, seed = 1) {
  const world = new World(
    seed,
    { plugins, cacheBytes: 64 << 20, segmentBytes: 4 << 20, ...plan },
    process.env.TEST_LOG ? console.log : undefined,
  );
  const { brokers, scheduler } = world;
  const between = (a: number, b: number) => lineOf(Math.min(a, b), Math.max(a, b));
  const events: string[] = [];
  for (const [index, broker] of brokers.entries()) {
    const peers = brokers.flatMap((other, at) => {
      if (!world.areAdjacent(broker, other)) return [];
      const { bytesPerSecond, delayMs = 0.5, stated = bytesPerSecond } = between(index, at);
      world.network.setLink(broker.id, other.id, { bytesPerSecond, delayMs });
      return [{ name: other.name, bytesPerSecond: stated }];
    });
    broker.started.on((run) => {
      run.topology.setCapacity({ ...ROOMY, linkBytesPerSecond: 0, peers });
      qosOf(run).events.on(({ kind, subscription }) => events.push(`${kind} ${subscription.queue}`));
    });
  }
  await world.form();
  // Round trips are measured anew after a few pings.
  await scheduler.run(1500);

  const record = (broker: SimBroker, name: string) => broker.run!.federation.catalog.queues.get('/', name)!;
  const finish = <T>(promise: Promise<T>) => scheduler.finish(promise);

  async function declare(home: SimBroker, name: string, copies = 1) {
    const { catalog } = home.run!.federation;
    const table = encodeTable(new Map([['x-copies', { type: 'I', value: copies }]]));
    catalog.declareQueue({
      vhost: '/',
      name,
      durable: copies > 1,
      autoDelete: false,
      owner: undefined,
      arguments: table,
    });
    await finish(catalog.flush());
  }

  function publish(origin: SimBroker, name: string, bytes: number, key = name) {
    const body = Buffer.alloc(Math.max(bytes, 8));
    body.writeDoubleLE(world.nowMs);
    const message = new Message(0, '', key, true, 0, NO_TTL, Buffer.alloc(2), body);
    return origin.run!.federation.queue(record(origin, name)).publish(message, undefined);
  }

  /** Until the returned function is called. */
  function every(origin: SimBroker, periodMs: number, task: () => void, firstMs = 0) {
    const { process } = origin.run!;
    const tick = () => {
      timer = process.after(periodMs, tick);
      task();
    };
    let timer = process.after(firstMs, tick);
    return () => timer.cancel();
  }

  function sinkOf() {
    const sink = {
      room: Infinity,
      got: [] as { sentMs: number; latencyMs: number; key: string; marks: string; redelivered: boolean }[],
      credit: () => sink.room,
      deliver(delivery) {
        const { message, redelivered } = delivery;
        const sentMs = message.body.readDoubleLE();
        const marks = message.properties.toString('latin1');
        sink.got.push({
          sentMs,
          latencyMs: world.nowMs - sentMs,
          key: message.routingKey,
          marks,
          redelivered,
        });
        delivery.ack();
      },
      cancelled() {},
    };
    return sink;
  }

  async function request(at: SimBroker, name: string, contract: Contract) {
    const sink = sinkOf();
    const subscription = await qosOf(at.run!).subscribe({
      record: record(at, name),
      contract,
      consumerTag: name,
      user: 'guest',
      deadlineQueue: new DeadlineQueue(),
      sink,
      options: { exclusive: false, priority: 0 },
    });
    subscription.wake();
    const late = () => sink.got.filter(({ latencyMs }) => latencyMs > contract.deadlineMs);
    return { sink, got: sink.got, subscription, late };
  }

  async function consume(at: SimBroker, name: string) {
    const sink = sinkOf();
    const proxy = at.run!.federation.queue(record(at, name));
    (await finish(proxy.consume(sink, { exclusive: false, priority: 0 }))).wake();
    return sink.got;
  }

  /** Keeps the way from one broker to another full of large best-effort messages. Gives what has arrived. */
  async function flood(from: SimBroker, to: SimBroker, bytes = 100_000) {
    const name = `flood ${from.name} ${to.name}`;
    await declare(to, name);
    const got = await consume(to, name);
    let sent = 0;
    every(from, 20, () => {
      for (; sent - got.length < 8; sent++) publish(from, name, bytes);
    });
    return got;
  }

  return {
    world,
    brokers,
    events,
    record,
    finish,
    declare,
    publish,
    every,
    consume,
    flood,
    request,
    subscribe: (at: SimBroker, name: string, contract: Contract) => finish(request(at, name, contract)),
    list: (at: SimBroker) => finish(qosOf(at.run!).list()),
    wait: (ms: number) => scheduler.run(ms),
  };
}

export const THIN = () => ({ bytesPerSecond: 2 * MBIT });
export const ALERT = hard(200, 20, { deadlineMs: 50, from: ['b0'] });
export const pair = (line = THIN) => rig({ brokers: 2, shape: 'line' }, line);
/** Takes 46% of a thin link. */
export const HALF = hard(10_000, 100, { deadlineMs: 200, from: ['b0'] });
