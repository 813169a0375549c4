/** The cases in which links are cut, brokers fail, or sites never meet. */
import type { BrokerProcess, QueueRow } from '../cluster/index.ts';
import { most } from '../report/index.ts';
import { noise } from './bodies.ts';
import { connect } from './costs.ts';
import { declare, Federation, learned, type Pair, settle, startTwoSites } from './federation.ts';
import { Network, type Site, type Uplink } from './network.ts';
import { audit, consume, Stream, total } from './stream.ts';
import { SATELLITE } from './thin-links.ts';
import { type Case, PATIENCE_MS, type Trial } from './trial.ts';

/** Has the link up and down in turn, down for each of `downMs` in a cycle, until all has arrived or the time is over. */
async function flap(
  trial: Trial,
  { network, centre, field }: Pair,
  streams: readonly Stream[],
  { upMs, downMs, forMs }: { upMs: number; downMs: readonly number[]; forMs: number },
): Promise<void> {
  const startMs = performance.now();
  let cuts = 0;
  await network.heal();
  while (
    !(await trial.until(() => streams.every((each) => each.isDelivered), upMs)) &&
    performance.now() - startMs < forMs
  ) {
    await network.cut([centre, field]);
    await trial.sleep(downMs[cuts++ % downMs.length] as number);
    await network.heal();
  }
  trial.record('Cuts meanwhile', cuts);
  trial.record('Time to cross, s', (performance.now() - startMs) / 1000);
}

/** One publish in the field during a cut must not take the centre's queue there. */
async function cut(trial: Trial): Promise<void> {
  const { network, federation, centre, field, atCentre, atField } = await startTwoSites(trial);
  await declare(trial, atCentre[0], ['orders'], 'orders', federation.brokers);
  const [far, near] = [
    await Stream.from(trial, atField[1], 'orders'),
    await Stream.from(trial, atCentre[1], 'orders'),
  ];
  await network.cut([centre, field]);
  far.send();
  await trial.sleep(trial.durationMs);
  trial.record('Confirmed during the cut', far.confirmMs.length, { atLeast: 1 });
  await network.heal();
  await federation.met();
  await near.sendOver(40, 0);
  await trial.until(async () => (await atCentre[1].get<QueueRow>('/api/queues/%2F/orders')).messages === 41);
  await network.cut([centre, field]);
  await consume(trial, atCentre[1], 'orders', [far, near]);
  await audit(trial, [far, near], { timeoutMs: 30_000 });
}

/**
 * A large message that can't be compressed, and ten readings behind it, go to the centre over a link that flaps. Even in
 * a short run, the message takes longer to cross than the link stays up.
 */
function large(uplink: Uplink, upMs: number, downMs: number): Case['run'] {
  return async (trial) => {
    const sites = await startTwoSites(trial, uplink);
    const stream = await connect(trial, sites.atField[1], sites.atCentre[1], sites.atCentre[1], ['files']);
    const leastBytes = (1.2 * upMs * (uplink.bitsPerSecond ?? 0)) / 8000;
    const [before, bytes] = [sites.field.bytes, Math.min(16e6, Math.max(leastBytes, trial.scaled(1e6)))];
    stream.send(noise(trial.random, bytes)());
    await stream.sendOver(10, 0);
    await flap(trial, sites, [stream], {
      upMs,
      downMs: [Math.min(downMs, trial.durationMs)],
      forMs: 2 * trial.durationMs + PATIENCE_MS,
    });
    await audit(trial, [stream], { timeoutMs: 0 });
    trial.record('Bytes on the link for each of the message', (sites.field.bytes - before) / bytes, {
      atMost: 2,
    });
  };
}

/**
 * Three publishers fill a backlog in the field during a cut. If `isDisturbed`, the cut is long, the field's gateway is
 * killed half-way through it, and the link then flaps. Returns the bytes on the link from the end of the cut.
 */
async function crossBacklog(trial: Trial, isDisturbed: boolean): Promise<number> {
  const quarter = trial.scaled(25_000);
  // At this rate the backlog needs more than a minute of the link, however long it is.
  const sites = await startTwoSites(trial, { bitsPerSecond: Math.max(64_000, quarter * 40) });
  const {
    network,
    centre,
    field,
    atCentre,
    atField: [gateway, survivor],
  } = sites;
  await declare(trial, atCentre[1], ['readings'], 'readings', sites.atField);
  const publisherAt = (broker: BrokerProcess): Promise<Stream> => Stream.from(trial, broker, 'readings');
  const streams = [
    await publisherAt(survivor),
    await publisherAt(gateway),
    await publisherAt(survivor),
  ] as const;
  const [steady, early, late] = streams;
  await consume(trial, atCentre[1], 'readings', streams);

  await network.cut([centre, field]);
  const cutMs = isDisturbed ? trial.durationMs : trial.durationMs / 10;
  const handOver = async (): Promise<void> => {
    await early.sendOver(quarter, cutMs / 2);
    await trial.until(() => early.isConfirmed);
    if (isDisturbed) await gateway.kill();
    await late.sendOver(quarter, cutMs / 2);
  };
  await Promise.all([steady.sendOver(2 * quarter, cutMs), handOver()]);
  await trial.until(() => streams.every(({ isConfirmed }) => isConfirmed));
  const before = field.bytes;
  if (isDisturbed) {
    const confirmed = streams.flatMap(({ confirmMs }) => confirmMs).length;
    trial.record('Confirmed during the cut', confirmed, { atLeast: 4 * quarter });
    const downMs = [5000, 20_000, 40_000].map((ms) => Math.min(ms, trial.durationMs / 4));
    await flap(trial, sites, streams, { upMs: 15_000, downMs, forMs: trial.durationMs });
    await audit(trial, streams, { timeoutMs: trial.durationMs + PATIENCE_MS, mayRepeat: true });
  } else {
    await network.heal();
    if (!(await trial.until(() => streams.every((each) => each.isDelivered), trial.durationMs + PATIENCE_MS)))
      throw new Error(`only ${total(streams, 'delivered')} readings crossed a link that stayed up`);
  }
  return (field.bytes - before) / (4 * quarter);
}

async function backlog(trial: Trial): Promise<void> {
  const undisturbed = await crossBacklog(trial, false);
  trial.record('Bytes a reading, undisturbed', undisturbed);
  await trial.clear();
  trial.record('Bytes a reading', await crossBacklog(trial, true), { atMost: 2 * undisturbed });
}

/** Readings flow between the other brokers, while first the field's gateway is killed, and then the centre's. */
async function failover(trial: Trial, uplink: Uplink = {}): Promise<void> {
  for (const side of ['field', 'centre'] as const) {
    const { atField, atCentre } = await startTwoSites(trial, uplink);
    const stream = await connect(trial, atField[1], atCentre[1], atCentre[1], ['readings']);
    const kill = (): Promise<void> => (side === 'field' ? atField : atCentre)[0].kill();
    await Promise.all([
      stream.sendOver(trial.scaled(300), trial.durationMs),
      trial.sleep(trial.durationMs / 3).then(kill),
    ]);
    await audit(trial, [stream], { mayRepeat: true });
    trial.record(
      `Slowest delivery when the ${side}'s gateway dies, ms`,
      most(stream.deliveryMs) ?? Number.NaN,
    );
    await trial.clear();
  }
}

/** A boat calls at two sites in turn, which never reach each other. It is away when the messages are published. */
async function mobile(trial: Trial): Promise<void> {
  const network = await Network.start(trial);
  const [harbour, island, boat] = [
    await network.addSite('harbour'),
    await network.addSite('island'),
    await network.addSite('boat'),
  ];
  const keepFromBoat = (...away: Site[]): Promise<void> =>
    network.cut([harbour, island], ...away.map((site) => [boat, site] as const));
  await keepFromBoat(island);
  const federation = await Federation.start(trial);
  const [receiver] = (await federation.populate(harbour, 2)) as [BrokerProcess];
  const [sender] = (await federation.populate(island, 2)) as [BrokerProcess];
  await federation.populate(boat, 1, ['--subnet', 'boat', '--mobile', '--join', sender.linkAddress]);
  const callAt = async (site: Site): Promise<void> => {
    await keepFromBoat(site === harbour ? island : harbour);
    const startMs = performance.now();
    await federation.met([...federation.at(boat), ...federation.at(site)]);
    dockingMs.push(performance.now() - startMs);
    await settle(trial);
  };
  const dockingMs: number[] = [];
  await declare(trial, receiver, ['post'], 'post', []);
  await callAt(harbour);
  await callAt(island);
  await learned(trial, sender, ['post']);
  await keepFromBoat(harbour, island);
  const stream = await Stream.from(trial, sender, 'post');
  await consume(trial, receiver, 'post', [stream]);
  await stream.sendOver(10, 0);
  // A passing boat must be missed before it returns, or its return would only be the end of a stall.
  await trial.sleep(trial.durationMs);
  for (const site of [island, harbour]) await callAt(site);
  trial.record('Delivered by the first trip', stream.deliveryMs.length, { atLeast: 10 });
  for (const site of [island, harbour]) await callAt(site);
  await audit(trial, [stream], { timeoutMs: 0 });
  trial.record('Longest wait for a link after docking, ms', most(dockingMs) ?? 0);
}

export const OUTAGES: readonly Case[] = [
  { name: 'cut', durationMs: 30_000, run: cut },
  { name: 'stalls', durationMs: 240_000, run: large(SATELLITE, 11_000, 4000) },
  { name: 'resume', durationMs: 240_000, run: large({ bitsPerSecond: 128_000 }, 20_000, 30_000) },
  { name: 'backlog', durationMs: 600_000, run: backlog },
  { name: 'failover', durationMs: 30_000, run: failover },
  { name: 'failover-wss', durationMs: 30_000, run: (trial) => failover(trial, { only443: true }) },
  { name: 'mobile', durationMs: 60_000, run: mobile },
];
