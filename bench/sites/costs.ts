/** The cases that count what a link carries while nothing goes wrong, and the same work over the baselines. */
import type { BrokerProcess } from '../cluster/index.ts';
import { most } from '../report/index.ts';
import { mosquittoBridge, oigyBridge } from './baselines.ts';
import { declare, Federation, settle, startPair, startTwoSites } from './federation.ts';
import { isInstalled, Network, type Site, type Uplink } from './network.ts';
import { audit, consume, Stream } from './stream.ts';
import type { Case, Target, Trial } from './trial.ts';

const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;
const IDLE: Target = { atMost: 1.5 };
const READING: Target = { under: 200 };
const READINGS_PER_SECOND = 10;
/** A broker asks for others by mDNS in its first seconds, and dials every address once. That is no steady cost. */
const START_UP_MS = 25_000;
const RADIO: Uplink = { bitsPerSecond: 9600 };

/** Starts something that carries readings from a publisher in the field to a consumer at the centre. */
type Carrier = (trial: Trial, uplink: Uplink) => Promise<{ field: Site; stream: Stream }>;

const federated: Carrier = async (trial, uplink) => {
  const { field, atCentre, atField } = await startTwoSites(trial, uplink);
  return { field, stream: await connect(trial, atField[1], atCentre[1], atCentre[1], ['readings']) };
};

const overWss: Carrier = (trial, uplink) => federated(trial, { ...uplink, only443: true });

function bridged(start: typeof oigyBridge): Carrier {
  return async (trial, uplink) => {
    const pair = await startPair(trial, uplink);
    return { field: pair.field, stream: await start(trial, pair) };
  };
}

/** Declares queues at `home` that all get what is published at `from`, and consumes each of them at `to`. */
export async function connect(
  trial: Trial,
  from: BrokerProcess,
  home: BrokerProcess,
  to: BrokerProcess,
  queues: [string, ...string[]],
): Promise<Stream> {
  await declare(trial, home, queues, queues[0], [from, to]);
  const stream = await Stream.from(trial, from, queues[0], queues);
  for (const queue of queues) await consume(trial, to, queue, [stream]);
  return stream;
}

/** Sends one message on each stream, so that what is set up only once isn't counted. */
async function warmUp(trial: Trial, streams: readonly Stream[]): Promise<void> {
  for (const stream of streams) stream.send();
  await trial.until(() => streams.every(({ isDelivered }) => isDelivered));
  await settle(trial);
  await trial.sleep(trial.lastStartMs + START_UP_MS - performance.now());
}

/** The megabytes a day on the busiest of these uplinks. */
async function idleMegabytes(trial: Trial, sites: readonly Site[]): Promise<number> {
  const before = sites.map(({ bytes }) => bytes);
  await trial.sleep(trial.durationMs);
  const bytes = most(sites.map((site, at) => site.bytes - (before[at] as number))) ?? 0;
  return (bytes * DAY_MS) / trial.durationMs / 1e6;
}

async function bytesPerReading(
  trial: Trial,
  field: Site,
  stream: Stream,
  perSecond = READINGS_PER_SECOND,
): Promise<number> {
  await warmUp(trial, [stream]);
  const [before, count] = [field.bytes, Math.ceil((trial.durationMs / 1000) * perSecond)];
  await stream.sendOver(count, trial.durationMs);
  await trial.until(() => stream.isDelivered);
  // The last acknowledgements belong to the readings too.
  await trial.sleep(2000);
  return (field.bytes - before) / count;
}

function idle(name: string, carrier: Carrier, target?: Target): Case {
  const run = async (trial: Trial): Promise<void> => {
    const { field, stream } = await carrier(trial, {});
    await warmUp(trial, [stream]);
    trial.record('Idle traffic, MB a day', await idleMegabytes(trial, [field]), target);
    stream.send();
    await audit(trial, [stream]);
  };
  return { name, durationMs: 10 * MINUTE_MS, run };
}

/** Readings too far apart to share a packet. */
function sparse(name: string, carrier: Carrier): Case {
  const run = async (trial: Trial): Promise<void> => {
    const { field, stream } = await carrier(trial, {});
    trial.record('Bytes a reading, one a second', await bytesPerReading(trial, field, stream, 1));
    trial.record('Bytes a reading, one in 10 s', await bytesPerReading(trial, field, stream, 0.1));
    await audit(trial, [stream]);
  };
  return { name, durationMs: 2 * MINUTE_MS, run };
}

function slow(name: string, carrier: Carrier, uplink = RADIO): Case {
  const run = async (trial: Trial): Promise<void> => {
    const { field, stream } = await carrier(trial, uplink);
    trial.record('Bytes before the first reading', field.bytes);
    await stream.sendOver(trial.scaled(40), trial.durationMs);
    await audit(trial, [stream], { timeoutMs: 30_000 });
    trial.record('Slowest delivery, ms', most(stream.deliveryMs) ?? Number.NaN);
  };
  return { name, durationMs: 40_000, run };
}

/** The publisher is in the field. Clients are first on the gateways, and then on the other brokers. */
function reading(
  name: string,
  home: 'atCentre' | 'atField',
  to: typeof home,
  queues: number,
  target: Target,
): Case {
  const run = async (trial: Trial): Promise<void> => {
    const sites = await startTwoSites(trial);
    const streams: Stream[] = [];
    for (const [at, where] of [
      [0, 'gateways'],
      [1, 'other brokers'],
    ] as const) {
      const names = Array.from({ length: queues }, (_, index) => `readings.${at}.${index}`) as [string];
      const stream = await connect(trial, sites.atField[at], sites[home][at], sites[to][at], names);
      trial.record(
        `Bytes a reading, clients on ${where}`,
        await bytesPerReading(trial, sites.field, stream),
        target,
      );
      streams.push(stream);
    }
    await audit(trial, streams);
  };
  return { name, durationMs: MINUTE_MS, run };
}

/** The idle link, readings at three rates and the slow link, over one carrier. */
function comparison(
  suffix: string,
  carrier: Carrier,
  targets: { idle?: Target; reading?: Target } = {},
): Case[] {
  const run = async (trial: Trial): Promise<void> => {
    const { field, stream } = await carrier(trial, {});
    trial.record('Bytes a reading', await bytesPerReading(trial, field, stream), targets.reading);
    await audit(trial, [stream]);
  };
  return [
    idle(`idle-${suffix}`, carrier, targets.idle),
    { name: `reading-${suffix}`, durationMs: MINUTE_MS, run },
    sparse(`sparse-${suffix}`, carrier),
    slow(`slow-${suffix}`, carrier),
  ];
}

/** Ten sites of two brokers, which could all reach each other, and have each sent a reading to the centre. */
async function tenSites(trial: Trial): Promise<void> {
  const network = await Network.start(trial);
  const federation = await Federation.start(trial);
  const [hub] = (await federation.populate(await network.addSite('centre'), 2)) as [BrokerProcess];
  const fields: Site[] = [];
  for (let number = 1; number <= 10; number++) fields.push(await network.addSite(`field${number}`));
  for (const field of fields) await federation.populate(field, 2);
  await federation.met();
  const streams: Stream[] = [];
  for (const field of fields)
    streams.push(await connect(trial, federation.at(field)[1] as BrokerProcess, hub, hub, [field.name]));
  await warmUp(trial, streams);
  await settle(trial);
  trial.record('Idle traffic of the busiest uplink, MB a day', await idleMegabytes(trial, fields), IDLE);
  const connections = await Promise.all(fields.map(async (field) => (await field.connectedPids()).length));
  trial.record('Connections on an uplink, at most', most(connections) ?? 0);
  await audit(trial, streams);
}

export const hasMosquitto = (): boolean => ['mosquitto', 'mosquitto_pub', 'mosquitto_sub'].every(isInstalled);

export const COSTS: readonly Case[] = [
  idle('idle', federated, IDLE),
  reading('reading', 'atCentre', 'atCentre', 1, READING),
  reading('reading-three', 'atCentre', 'atCentre', 3, READING),
  reading('reading-pulled', 'atField', 'atCentre', 1, READING),
  reading('reading-pulled-three', 'atField', 'atCentre', 3, READING),
  reading('local', 'atField', 'atField', 1, { atMost: 5 }),
  sparse('sparse', federated),
  slow('slow', federated),
  slow('slow-distant', federated, { ...RADIO, rttMs: 2000 }),
  { name: 'ten-sites', durationMs: 5 * MINUTE_MS, runsAlone: true, run: tenSites },
  ...comparison('wss', overWss, { idle: IDLE, reading: READING }),
  ...comparison('bridge', bridged(oigyBridge)),
  ...comparison('mosquitto', bridged(mosquittoBridge)),
];
