/** The cases in which a thin link is full, and other clients must not notice. */
import type { BrokerProcess } from '../cluster/index.ts';
import { median, most } from '../report/index.ts';
import { noise } from './bodies.ts';
import { connect } from './costs.ts';
import { channelTo, declare, Federation, learned, settle, startPair, startTwoSites } from './federation.ts';
import type { Uplink } from './network.ts';
import { audit, consume, Stream } from './stream.ts';
import { type Case, PATIENCE_MS, type Trial } from './trial.ts';

export const SATELLITE: Uplink = { bitsPerSecond: 64_000, rttMs: 600 };
const PROMPT = { atMost: 2000 };
const PROBE_MS = 3000;
const QUIET_PROBES = 20;

async function timed(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return performance.now() - startMs;
}

/** A consumer in the field drains a backlog of the centre, while other clients declare and send small messages. */
async function busy(trial: Trial): Promise<void> {
  const {
    atCentre: [, centre],
    atField: [gateway, field],
  } = await startTwoSites(trial, SATELLITE);
  const up = await connect(trial, field, centre, centre, ['up']);
  const down = await connect(trial, centre, centre, field, ['down']);
  const local = await connect(trial, field, field, gateway, ['local']);
  await declare(trial, centre, ['backlog'], 'backlog', [field]);
  const backlog = await Stream.from(trial, centre, 'backlog', undefined, noise(trial.random, 1000));
  await backlog.sendOver(trial.scaled(3000), 0);
  await trial.until(() => backlog.isConfirmed);
  await local.sendOver(QUIET_PROBES, 4000);

  const [inField, atCentre] = [await channelTo(trial, field), await channelTo(trial, centre)];
  const declareMs: number[] = [];
  const startMs = performance.now();
  await consume(trial, field, 'backlog', [backlog]);
  for (
    let round = 0;
    !backlog.isDelivered && performance.now() - startMs < 2 * trial.durationMs + PATIENCE_MS;
    round++
  ) {
    for (const stream of [up, down, local]) stream.send();
    const declares = [
      () => inField.assertQueue('up'),
      () => inField.assertQueue(`field.${round}`),
      () => atCentre.assertQueue(`centre.${round}`),
    ];
    await trial.sleep(PROBE_MS / 2);
    declareMs.push(await timed(declares[round % declares.length] as () => Promise<unknown>));
    await trial.sleep(PROBE_MS / 2);
  }
  trial.record('Backlog drained in, s', (performance.now() - startMs) / 1000);
  await audit(trial, [backlog, up, down, local]);
  trial.record('Slowest declare, ms', most(declareMs) ?? 0, PROMPT);
  trial.record(
    'Slowest confirm, ms',
    most([up, down, local].flatMap(({ confirmMs }) => confirmMs)) ?? 0,
    PROMPT,
  );
  trial.record('Slowest message against the backlog, ms', most(up.deliveryMs) ?? 0, PROMPT);
  trial.record('Slowest message beside the backlog, ms', most(down.deliveryMs) ?? 0, PROMPT);
  trial.record('Median message inside the field before, ms', median(local.deliveryMs.slice(0, QUIET_PROBES)));
  trial.record('Median message inside the field meanwhile, ms', median(local.deliveryMs.slice(QUIET_PROBES)));
}

/** Times 800 declares in the field, one after the other: alone, and then with the centre behind a thin link. */
async function declares(trial: Trial): Promise<void> {
  const count = trial.scaled(800);
  const measure = async (broker: BrokerProcess): Promise<number> => {
    const channel = await channelTo(trial, broker);
    return timed(async () => {
      for (let number = 0; number < count; number++) await channel.assertQueue(`queue.${number}`);
    });
  };
  const alone = await Federation.start(trial);
  const [, second] = await alone.populate((await startPair(trial)).field, 2);
  await alone.met();
  await settle(trial);
  trial.record(`${count} declares without a link, ms`, await measure(second as BrokerProcess));
  await trial.clear();
  trial.record(
    `${count} declares with the link, ms`,
    await measure((await startTwoSites(trial, SATELLITE)).atField[1]),
  );
}

/** A camera's frames are eight times what the link carries. The far subscriber keeps only its newest ten. */
async function subscriber(trial: Trial, flags?: string[]): Promise<void> {
  const { centre, field } = await startPair(trial, { bitsPerSecond: 1e6 });
  const federation = await Federation.start(trial);
  const [near] = (await federation.populate(centre, 1, flags)) as [BrokerProcess];
  const [far] = (await federation.populate(field, 1, flags)) as [BrokerProcess];
  await federation.met();
  const subscribe = async (broker: BrokerProcess, limits: object): Promise<{ count: number }> => {
    const [channel, got] = [await channelTo(trial, broker), { count: 0 }];
    const { queue } = await channel.assertQueue('', { exclusive: true, ...limits });
    await channel.bindQueue(queue, 'amq.fanout', '');
    await channel.consume(queue, () => got.count++, { noAck: true });
    await learned(trial, near, [queue]);
    return got;
  };
  const [beside, behind] = [
    await subscribe(near, {}),
    await subscribe(far, { maxLength: 10, messageTtl: 1000 }),
  ];
  const [channel, frames] = [await channelTo(trial, near), trial.scaled(600)];
  const publish = (body: Buffer): void => void channel.publish('amq.fanout', '', body);
  await new Stream(trial, [], publish, noise(trial.random, 50_000)).sendOver(frames, trial.durationMs);
  await trial.until(() => beside.count === frames, 10_000);
  trial.record('Frames for the near subscriber, 10 s after the last', beside.count, { atLeast: frames });
  trial.record('Frames for the far subscriber', behind.count, { atLeast: 1 });
}

export const THIN_LINKS: readonly Case[] = [
  { name: 'busy', durationMs: 400_000, runsAlone: true, run: busy },
  { name: 'declares', durationMs: 40_000, runsAlone: true, run: declares },
  { name: 'subscriber', durationMs: 30_000, run: subscriber },
  { name: 'subscriber-no-subnet', durationMs: 30_000, run: (trial) => subscriber(trial, []) },
];
