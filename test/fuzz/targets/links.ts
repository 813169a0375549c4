/** What members send each other: link frames, and in their lanes the ops, the catalog, recovery and reservations. */
import { ok } from 'node:assert';
import { setImmediate } from 'node:timers/promises';
import { declare, QUEUES } from '../../../bench/sim/queues.ts';
import { World } from '../../../bench/sim/world.ts';
import { gossipCodec } from '../../../broker/federation/catalog/gossip.ts';
import { opCodec } from '../../../broker/federation/flow/ops.ts';
import { SharedBodies } from '../../../broker/federation/flow/shared-bodies.ts';
import { Message, NO_TTL } from '../../../broker/model/index.ts';
import { DeadlineQueue } from '../../../features/realtime/subscriptions/index.ts';
import { messageCodec as reservationCodec } from '../../../features/realtime/reservations/messages.ts';
import { messageCodec as recoveryCodec } from '../../../recovery/messages.ts';
import { DecodeError, Reader, schema, silentLog, Writer } from '../../../runtime/index.ts';
import { LinkChannel } from '../../../topology/link/channel.ts';
import { Unframer, writeFrame } from '../../../topology/framing.ts';
import { Service } from '../../../topology/index.ts';
import { linkFrame, linkList, packet, standing } from '../../../topology/wire.ts';
import { hard } from '../../features/realtime/rig.ts';
import { mutateBytes, pick } from '../mutate.ts';
import { attempt, type Round } from '../target.ts';
import { qosOf } from '../../../features/realtime/bench/contracts.ts';
import { plugins } from '../../bench/sim/features.ts';

export const LINK = 0;
const MESSAGE = new Message(0, '', 'k', true, 0, NO_TTL, Buffer.alloc(2), Buffer.from('body'));
const ROOMY = {
  linkBytesPerSecond: 1e7,
  peers: [],
  messagesPerSecond: 1e6,
  memoryBytes: 1e12,
  diskBytes: 1e12,
};
const OPTIONS = { exclusive: false, priority: 0 };

/** Is given each frame before its receiver, and returns what that gets in its place. */
export type FrameFilter = (service: number, frame: Buffer) => Buffer;

/** Brokers survive whatever a frame's handler throws. Anything but a refusal may have left a change half done. */
function strictly(handle: () => void) {
  try {
    handle();
  } catch (error) {
    if (!(error instanceof DecodeError)) void Promise.reject(error);
    throw error;
  }
}

/** Wraps every lane handler and every link of this process. */
function install(world: World, filter: FrameFilter) {
  const filtered = (service: number, handler) => ({
    onFrame: (frame: Buffer) => strictly(() => handler.onFrame(filter(service, frame))),
    onDrain: () => handler.onDrain(),
    onClose: () => handler.onClose(),
  });
  for (const broker of world.brokers) {
    broker.started.on(({ topology }) => {
      const open = topology.open.bind(topology);
      topology.open = (peer, service, urgency, handler, tag) =>
        open(peer, service, urgency, filtered(service, handler), tag);
      const { acceptors } = Reflect.get(topology, 'sessions');
      for (const [service, accept] of acceptors)
        acceptors.set(service, (lane) => filtered(service, accept(lane)));
      topology.setCapacity(ROOMY);
    });
  }
  const unframers = new WeakMap<LinkChannel, Unframer>();
  const strictHandlers = new WeakSet<object>();
  LinkChannel.prototype.onData = function (bytes) {
    const unframer = unframers.get(this) ?? new Unframer(2 ** 20);
    const out = new Writer();
    unframers.set(this, unframer);
    unframer.push(bytes);
    for (let frame = unframer.next(); frame; frame = unframer.next()) writeFrame(out, filter(LINK, frame));
    const { handler } = this;
    if (!strictHandlers.has(handler)) {
      const onFrame = handler.onFrame.bind(handler);
      handler.onFrame = (frame, rest, whole) => strictly(() => onFrame(frame, rest, whole));
      strictHandlers.add(handler);
    }
    onData.call(this, out.take());
  };
}
const onData = Object.getOwnPropertyDescriptor(LinkChannel.prototype, 'onData')!.value;

/** Three brokers declare, publish, consume and reserve, and one is killed and comes back. */
export async function story(seed: number, filter: FrameFilter) {
  const world = new World(seed, { plugins, brokers: 3, mode: seed % 2 ? 'proposer' : 'landmark' });
  world.logFor = () => silentLog;
  install(world, filter);
  const sink = {
    credit: () => 2,
    cancelled() {},
    deliver: (each) => each[world.pick(['ack', 'ack', 'reject', 'requeue'])](),
  };
  for (const broker of world.brokers) broker.start();
  for (let step = 0; step < 60; step++) {
    await world.scheduler.run(40);
    if (step === 25) world.brokers[0].kill();
    if (step === 40) world.brokers[0].start();
    const run = world.pick(world.runs);
    if (run === undefined) continue;
    const record = declare(run, world.pick([QUEUES.jobs, QUEUES.mortal, QUEUES.triple]));
    const queue = run.federation.queue(record);
    const terms = {
      record,
      contract: hard(100, 100),
      consumerTag: 't',
      user: 'u',
      deadlineQueue: new DeadlineQueue(),
    };
    for (let count = 0; count < 3; count++) queue.publish(MESSAGE, undefined);
    const acts = [
      () => queue.consume(sink, OPTIONS).then((subscription) => subscription.wake()),
      () => qosOf(run).subscribe({ ...terms, sink, options: OPTIONS }),
      () => queue.get().then((got) => got?.delivery.ack()),
      () => queue.purge(),
      () => queue.status(),
    ];
    world
      .pick<() => Promise<unknown>>(acts)()
      .catch(() => {});
  }
  return world;
}

function readLinkFrame(input: Reader) {
  const frame = linkFrame.read(input);
  if (frame.type === 'routed') packet.read(input);
  if (frame.type !== 'record') return;
  const body = new Reader(frame.body);
  standing.read(body);
  linkList.read(body);
}

function readOps(input: Reader) {
  const codec = opCodec(new SharedBodies());
  for (input.byte(); input.remaining > 0; codec.read(input)) input.uint();
}

/** What was decoded may be passed on, so it must encode, and to bytes that mean the same. */
const roundTrip = (codec: schema.Codec<unknown>) => (input: Reader) => {
  const once = schema.encode(codec, codec.read(input));
  ok(schema.encode(codec, schema.decode(codec, once)).equals(once), 'a frame changed on its way through');
};

const READERS = new Map([
  [LINK, readLinkFrame],
  [Service.queues, readOps],
  [Service.catalog, roundTrip(gossipCodec)],
  [Service.recovery, roundTrip(recoveryCodec)],
  [Service.reservations, roundTrip(reservationCodec)],
]);

/** The decoders alone, on frames that were heard in the story: one of each kind and length. */
export async function linkFrames(): Promise<Round> {
  const heard = new Map(Array.from(READERS.keys(), (service) => [service, new Map<string, Buffer>()]));
  const note: FrameFilter = (service, frame) => {
    heard.get(service)?.set(`${frame[0]} ${frame.length}`, Buffer.from(frame));
    return frame;
  };
  await story(1, note);
  const kinds = Array.from(heard, ([service, frames]) => ({
    read: READERS.get(service)!,
    samples: [...frames.values()],
  }));
  return (random, tally) => {
    const { read, samples } = pick(random, kinds);
    const bytes = mutateBytes(pick(random, samples), random, pick(random, samples));
    tally(attempt(() => read(new Reader(bytes)), DecodeError));
  };
}

/** Whole brokers, some of whose frames are changed on the way. They may close a lane or link, but must not fall. */
export const members: Round = async (random, tally) => {
  const victim = pick(random, [...READERS.keys()]);
  const oneIn = victim === LINK ? 8 : 3;
  const change: FrameFilter = (service, frame) => {
    if (service !== victim || random.below(oneIn) > 0) return frame;
    const bytes = mutateBytes(frame, random);
    tally(attempt(() => READERS.get(service)!(new Reader(bytes)), DecodeError));
    return bytes;
  };
  await story(random.below(2 ** 32), change);
  // Unhandled rejections are reported only now, and must count for this seed.
  await setImmediate();
};
