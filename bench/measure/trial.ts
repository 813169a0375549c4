/** What the measurements share. */
import { Cluster, type ClusterOptions } from '../cluster/cluster.ts';
import { declareDurableQueue } from '../load/connections.ts';
import type { LedgerReport } from '../load/ledger.ts';

export const MODES = ['proposer', 'landmark'] as const;

export interface Setting {
  /** The path of the `oigy` program. */
  readonly program: string;
  readonly mode: (typeof MODES)[number];
  /** How long a measurement that only watches goes on. */
  readonly minutes: number;
  /** Takes details, such as the record of a recovery. */
  readonly tell: (detail: unknown) => void;
}

/** Values by what they measure, with the unit last: `pause in deliveries, ms`. */
export type Figures = Record<string, number>;

/** One run on a fresh cluster. It rejects if a promise was broken. */
export type Trial = (setting: Setting) => Promise<Figures>;

export type Fault = 'kill' | 'freeze' | 'cut';

export interface Rig {
  readonly cluster: Cluster;
  /** Has a client closed when the trial ends. */
  readonly own: <Client extends { close(): Promise<void> }>(client: Client) => Client;
}

/** Runs `use` on the brokers a, b and c, which have default settings but for the mode. */
export async function withThreeBrokers(
  { program, mode, tell }: Setting,
  wiring: Pick<ClusterOptions, 'links' | 'conditions' | 'networks'>,
  use: (rig: Rig) => Promise<Figures>,
): Promise<Figures> {
  const flags = (): string[] => ['--recovery', mode];
  const cluster = await Cluster.start({ program, names: ['a', 'b', 'c'], flags, ...wiring });
  const clients: { close(): Promise<void> }[] = [];
  const own: Rig['own'] = (client) => {
    clients.push(client);
    return client;
  };
  try {
    return await use({ cluster, own });
  } finally {
    for (const { name, log } of cluster.brokers) for (const line of log) tell(`${name}: ${line}`);
    await Promise.all(clients.map((client) => client.close()));
    await cluster.close();
  }
}

export function wiringFor(fault: Fault): Pick<ClusterOptions, 'networks'> {
  return fault === 'cut' ? { networks: 1 } : {};
}

export async function strike(cluster: Cluster, name: string, fault: Fault): Promise<void> {
  if (fault === 'kill') await cluster.broker(name).kill();
  else if (fault === 'freeze') cluster.broker(name).freeze();
  else await cluster.lan.cut(name);
}

/** Declares a durable queue with this home and standby. The standby follows from the name, so names are tried. */
export async function queueOn(
  cluster: Cluster,
  home: string,
  standby: string,
  stem: string,
): Promise<string> {
  for (let attempt = 0; attempt < 64; attempt++) {
    const queue = `${stem}-${attempt}`;
    await declareDurableQueue(cluster.broker(home).amqpUrl, queue);
    const { members } = await cluster.placed(home, queue, (row) => row.members.length === 2);
    if (members[1] === standby) return queue;
  }
  throw new Error(`no queue on ${home} got ${standby} as its standby`);
}

/** Throws unless every message was confirmed and delivered whole, and every client stayed connected. */
export function demandAllKept(report: LedgerReport, dropped: readonly (string | undefined)[]): void {
  const counts = {
    'confirmed messages were lost': report.lost,
    'messages were never confirmed': report.sent - report.confirmed,
    'deliveries were damaged': report.corrupt,
  };
  const complaints = [
    ...Object.entries(counts).flatMap(([what, count]) => (count === 0 ? [] : [`${count} ${what}`])),
    ...dropped.filter((reason) => reason !== undefined),
  ];
  if (complaints.length > 0) throw new Error(complaints.join('; '));
}
