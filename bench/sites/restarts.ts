/** The cases in which every broker is stopped and started in turn. */
import type { BrokerProcess, QueueRow } from '../cluster/index.ts';
import { most } from '../report/index.ts';
import { declare, Federation, startTwoSites } from './federation.ts';
import { Network } from './network.ts';
import { audit, consume, Stream } from './stream.ts';
import type { Case, Trial } from './trial.ts';

/** Counts the queues whose home and standby are both at the site that their name begins with. */
async function checkPlacements(
  trial: Trial,
  federation: Federation,
  queues: readonly string[],
): Promise<void> {
  const siteOf = (name: string): string | undefined => name.split('-')[0];
  const isInPlace = async (queue: string): Promise<boolean> => {
    const asked = federation.brokers.find(({ name }) => siteOf(name) === siteOf(queue)) as BrokerProcess;
    const { members } = await asked.get<QueueRow>(`/api/queues/%2F/${queue}`);
    return members.length === 2 && members.every((member) => siteOf(member) === siteOf(queue));
  };
  const inPlace = async (): Promise<number> =>
    (await Promise.all(queues.map(isInPlace))).filter(Boolean).length;
  await trial.until(async () => (await inPlace()) === queues.length);
  trial.record('Queues with home and standby at their site', await inPlace(), { atLeast: queues.length });
}

/** Three sites of two brokers, with queues at each. Every broker is stopped and started in turn. */
async function restart(trial: Trial): Promise<void> {
  const network = await Network.start(trial);
  const federation = await Federation.start(trial);
  for (const name of ['centre', 'north', 'south'])
    await federation.populate(
      await network.addSite(name, name === 'centre' ? {} : { bitsPerSecond: 256_000 }),
      2,
    );
  await federation.met();
  const streams: Stream[] = [];
  for (const broker of federation.brokers) {
    await declare(trial, broker, [broker.name], broker.name, federation.brokers);
    const stream = await Stream.from(trial, broker, broker.name);
    await stream.sendOver(100, 0);
    await trial.until(() => stream.isConfirmed);
    streams.push(stream);
  }
  for (const broker of federation.brokers) {
    await broker.terminate();
    await broker.start();
    await federation.met();
    await trial.sleep(trial.durationMs / 12);
  }
  await checkPlacements(
    trial,
    federation,
    federation.brokers.map(({ name }) => name),
  );
  for (const broker of federation.brokers) await consume(trial, broker, broker.name, streams);
  await audit(trial, streams);
}

/**
 * Two sites begin with the program of `--upgrade-from`, and each broker in turn comes back as this one. Meanwhile the
 * other broker of each site publishes to four queues, two at each site. One of the two is consumed at the other site, and
 * one only at the end.
 */
async function upgrade(trial: Trial): Promise<void> {
  const { federation, atCentre, atField } = await startTwoSites(trial, {}, trial.options.upgradeFrom);
  const queues = ['centre-live', 'centre-kept', 'field-live', 'field-kept'];
  await declare(trial, atCentre[0], queues.slice(0, 2), 'readings', federation.brokers);
  await declare(trial, atField[0], queues.slice(2), 'readings', federation.brokers);
  const streams: Stream[] = [];
  const turnMs = trial.durationMs / 4;
  for (const broker of [atField[0], atCentre[0], atCentre[1], atField[1]]) {
    const [centre, field] = [atCentre, atField].map((site) => site.find((each) => each !== broker)) as [
      BrokerProcess,
      BrokerProcess,
    ];
    const turn = [
      await Stream.from(trial, centre, 'readings', queues),
      await Stream.from(trial, field, 'readings', queues),
    ];
    streams.push(...turn);
    const consumers = [
      await consume(trial, field, 'centre-live', streams),
      await consume(trial, centre, 'field-live', streams),
    ];
    const replace = async (): Promise<void> => {
      await trial.sleep(turnMs / 4);
      await broker.terminate();
      broker.program = trial.options.program;
      await broker.start();
      await federation.met();
    };
    await Promise.all([replace(), ...turn.map((stream) => stream.sendOver(trial.scaled(150), turnMs))]);
    // These clients lose their broker in a later turn.
    await trial.until(() => turn.every(({ isConfirmed }) => isConfirmed));
    for (const consumer of consumers) await consumer.close();
  }
  for (const queue of queues) await consume(trial, atCentre[1], queue, streams);
  await audit(trial, streams, { mayRepeat: true });
  trial.record('Slowest confirm, ms', most(streams.flatMap(({ confirmMs }) => confirmMs)) ?? Number.NaN);
  await checkPlacements(trial, federation, queues);
}

export const RESTARTS: readonly Case[] = [
  { name: 'restart', durationMs: 60_000, run: restart },
  { name: 'upgrade', durationMs: 60_000, run: upgrade },
];
