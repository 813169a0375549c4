/** A client's visit to a protocol adapter, without a socket and on virtual time. */
import { deepEqual, ok } from 'node:assert';
import { Duplex } from 'node:stream';
import type { Scheduler } from '../../../bench/sim/scheduler.ts';
import { World } from '../../../bench/sim/world.ts';
import { BrokerError, type Core } from '../../../broker/core/index.ts';
import { type Random, silentLog } from '../../../runtime/index.ts';
import { mutateBytes, pick } from '../mutate.ts';
import type { Round } from '../target.ts';
import { plugins } from '../../bench/sim/features.ts';

const VISITS_PER_BROKER = 100;
const CALLER = { address: '127.0.0.1', local: true };

export interface Protocol {
  serve(socket: Duplex, options: object): { readonly closed: Promise<void> };
  /** What a client says, with something damaged. */
  conversation(random: Random): Buffer[];
  /** Throws unless the broker's bytes are well formed. */
  judge(answer: Buffer): 'taken' | 'refused';
}

/** Damages one or two of the frames: mostly inside a sound envelope, which `reframe` puts around the change. */
export function damage(frames: Buffer[], from: number, random: Random, reframe: (frame: Buffer) => Buffer) {
  for (let count = 1 + random.below(2); count > 0; count--) {
    const at =
      random.below(8) === 0 ? random.below(frames.length) : from + random.below(frames.length - from);
    frames[at] =
      random.below(8) === 0 ? mutateBytes(frames[at], random, pick(random, frames)) : reframe(frames[at]);
  }
  return frames;
}

/** With a pause, the broker has the time to answer each frame before the next. */
export async function visit(protocol: Protocol, core: Core, clock: Scheduler, random: Random, pauseMs = 0) {
  const errors: unknown[] = [];
  const answer: Buffer[] = [];
  const socket = new Duplex({
    read() {},
    write(chunk, _, done) {
      answer.push(Buffer.from(chunk));
      done();
    },
  });
  const log = { ...silentLog, error: (fields) => errors.push(fields.err ?? fields.error ?? fields) };
  const runtime = { clock, random, log };
  let isClosed = false;
  const served = protocol.serve(socket, { runtime, core, caller: CALLER, node: 'a', version: '1' });
  void served.closed.then(() => (isClosed = true));
  const frames = protocol.conversation(random);
  for (const part of pauseMs > 0 ? frames : [Buffer.concat(frames)]) {
    const cut = random.below(2 * part.length);
    for (const piece of [part.subarray(0, cut), part.subarray(cut)]) if (piece.length > 0) socket.push(piece);
    await clock.run(pauseMs);
  }
  socket.push(null);
  for (let turn = 0; turn < 4 && !(isClosed && socket.destroyed); turn++) await clock.run(0);
  ok(await clock.until(() => isClosed, 60_000), 'a connection outlived its client');
  socket.destroy();
  if (errors.length > 0) throw errors[0];
  return protocol.judge(Buffer.concat(answer));
}

/** Many visits to one whole broker, which must then have nothing left in any client's hand. */
export function visitsToBroker(protocol: Protocol): Round {
  return async (random, tally) => {
    const world = new World(random.below(2 ** 32), { plugins, brokers: 1 });
    const { scheduler } = world;
    await world.form();
    const [{ core: real, federation }] = world.runs;
    const guest = await world.drive(real.login('guest', 'guest', CALLER));
    // Passwords are hashed on real time.
    const refuse = () => Promise.reject(new BrokerError('ACCESS_REFUSED', 'no'));
    const login = async (name: string) => (name === 'guest' ? guest : refuse());
    const core = { login, loginCertified: refuse, connect: (user, vhost) => real.connect(user, vhost) };
    for (let count = 0; count < VISITS_PER_BROKER; count++)
      tally(await visit(protocol, core, scheduler, random, pick(random, [0, 5])));
    await scheduler.run(1000);
    for (const queue of Array.from(federation.catalog.queues.all())) {
      const { unacknowledged, consumers } = await world.drive(federation.queue(queue).status());
      deepEqual({ unacknowledged, consumers }, { unacknowledged: 0, consumers: 0 });
    }
  };
}
