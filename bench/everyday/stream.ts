/** The workloads in which publishers send a stream of messages to consumers. */
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { poll } from '../wait.ts';
import { type Receiver, subscribed } from './receivers.ts';
import { type Routing, toQueues } from './routes.ts';
import { type Sender, unconfirmed } from './senders.ts';
import { demand, type Stage, times, type Workload } from './stage.ts';

const SERIAL_BYTES = 6;
const DRAIN_MS = 30_000;
/** Stands among the indexes of queues for the publisher's part: its confirm, if it asks for one. */
const SENT = -1;

interface Stream extends Pick<Workload, 'persistent' | 'perSecond' | 'needsHttp'> {
  readonly bytes?: number;
  readonly routing?: Routing;
  readonly sender?: Sender;
  readonly receiver?: Receiver;
  readonly publishers?: number;
  readonly consumers?: number;
  /** How many sends each publisher may be waiting for. */
  readonly window?: number;
  /** How many messages may be on their way, from all publishers together. */
  readonly inFlight?: number;
}

/** The messages on their way. One is done when it is sent and has come from each of its queues, whole and once. */
export class InFlight {
  private readonly open = new Map<number, { readonly startMs: number; readonly awaited: number[] }>();
  private readonly waiting: (() => void)[] = [];
  private readonly body: Buffer;
  private taken = 0;

  constructor(
    private readonly stage: Pick<Stage, 'done' | 'fail'>,
    bytes: number,
    private readonly most: number,
  ) {
    this.body = randomBytes(bytes);
  }

  get size(): number {
    return this.open.size;
  }

  /** Takes a place for one message. Gives a promise if that has to be waited for. */
  place(): Promise<void> | undefined {
    return this.taken++ < this.most ? undefined : new Promise((resolve) => this.waiting.push(resolve));
  }

  add(serial: number, queues: readonly number[]): void {
    this.open.set(serial, { startMs: performance.now(), awaited: [SENT, ...queues] });
  }

  bodyOf(serial: number): Buffer {
    this.body.writeUIntBE(serial, 0, SERIAL_BYTES);
    return this.body;
  }

  sent(serial: number): void {
    this.cross(serial, SENT);
  }

  readonly take = (body: Buffer, queue: number): void => {
    if (
      body.length === this.body.length &&
      this.body.compare(body, SERIAL_BYTES, undefined, SERIAL_BYTES) === 0
    )
      this.cross(body.readUIntBE(0, SERIAL_BYTES), queue);
    else this.stage.fail(new Error('a body was damaged'));
  };

  private cross(serial: number, part: number): void {
    const message = this.open.get(serial);
    const at = message?.awaited.indexOf(part) ?? -1;
    if (message === undefined || at < 0)
      return this.stage.fail(new Error(`message ${serial} came twice, or from the wrong queue`));
    message.awaited.splice(at, 1);
    if (message.awaited.length > 0) return;
    this.open.delete(serial);
    this.stage.done(message.startMs);
    this.taken--;
    this.waiting.shift()?.();
  }
}

async function prepare(given: Stream, stage: Stage): ReturnType<Workload['prepare']> {
  const { bytes = 200, persistent = false, perSecond, publishers = 1, consumers = 1, window = 1 } = given;
  const { routing = toQueues(1), sender = unconfirmed, receiver = subscribed(100) } = given;
  const messages = new InFlight(stage, bytes, given.inFlight ?? 1000);
  const route = await routing(stage, persistent ? stage.deployment.safeQueue : {});
  await stage.spread();
  await times(consumers, () => receiver(stage, route.queues, messages.take));
  const sends = await times(publishers, () => sender(stage));
  let serials = 0;

  async function publish(send: (typeof sends)[number], startMs: number): Promise<void> {
    while (stage.isRunning) {
      const serial = serials++;
      const earlyMs = perSecond === undefined ? 0 : startMs + (serial * 1000) / perSecond - performance.now();
      if (earlyMs > 0) await sleep(earlyMs);
      await messages.place();
      const address = route.addressOf(serial);
      messages.add(serial, address.to);
      await send({ address, persistent, body: () => messages.bodyOf(serial) });
      messages.sent(serial);
    }
  }

  async function drained(): Promise<void> {
    while (stage.isRunning) await sleep(50);
    await poll(() => messages.size === 0, DRAIN_MS);
    demand(
      messages.size === 0,
      `${messages.size} of ${serials} messages never arrived, or were never confirmed`,
    );
  }

  return async () => {
    const startMs = performance.now();
    // Lost messages keep their places, so publishers may wait for ever. The first check reports that.
    await Promise.all([drained(), ...sends.map((send) => times(window, () => publish(send, startMs)))]);
    await drained();
  };
}

export function stream(name: string, does: string, given: Stream): Workload {
  const { persistent, perSecond, needsHttp } = given;
  return { name, does, persistent, perSecond, needsHttp, prepare: (stage) => prepare(given, stage) };
}
