/** `oigy doctor`: checks this machine's broker and settings, then tries to link to each peer and says what fails. */
import { isLoopback, messageOf } from '../../runtime/index.ts';
import { newIdentity } from '../../topology/index.ts';
import type { Remote } from '../cli/remote/index.ts';
import type { Health, NodeRow, SiteLinkRow } from '../http/rows/index.ts';
import { formatAddress, linkAddress, LOOPBACK, type Settings } from '../settings/index.ts';
import { reachableAt } from '../network/index.ts';
import { readIdentity, readKeyring } from '../data-directory/index.ts';
import { type Examiner, examinePeer, type Finding, type Peer } from './peers.ts';
import { LinkClient } from './link-client.ts';

export { LinkClient };

const SELF = 'this machine';
const PEERS_AT_ONCE = 32;
const BROKER_TIMEOUT_MS = 10_000;

/** Collects the findings, starting with those about this machine. */
class LocalFindings {
  readonly findings: Finding[] = [];

  add(level: Finding['level'], text: string): void {
    this.findings.push({ level, subject: SELF, text });
  }

  /** Awaits a step. If it fails, that becomes a finding, and the result is undefined. */
  async attempt<Value>(level: Finding['level'], step: Promise<Value>, lead = ''): Promise<Value | undefined> {
    try {
      return await step;
    } catch (error) {
      this.add(level, lead + messageOf(error));
      return undefined;
    }
  }
}

function withTimeout<Value>(step: Promise<Value>): Promise<Value> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error('it is frozen or overloaded')), BROKER_TIMEOUT_MS);
    void step.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

async function askBroker(remote: Remote, report: LocalFindings): Promise<readonly NodeRow[]> {
  const health = await report.attempt(
    'problem',
    withTimeout(remote.get<Health>('/api/health')),
    'no broker runs: ',
  );
  if (health === undefined) return [];
  report.add('ok', `a broker runs, with its HTTP API at ${remote.address}`);
  for (const { detail } of health.status === 'degraded' ? health.reasons : [])
    report.add('note', `it is degraded: ${detail}`);
  const links = await withTimeout(remote.get<SiteLinkRow[]>('/api/links')).catch(() => []);
  for (const { between_sites, gateway, far_gateway, site } of links)
    if (!between_sites)
      report.add(
        'note',
        `the link from ${gateway} to ${far_gateway} is thin, and both are in the subnet ${site}: give the brokers on each side a --subnet of their own, so that only one link crosses`,
      );
  const nodes = withTimeout(remote.get<NodeRow[]>('/api/nodes'));
  return (await report.attempt('note', nodes, "its list of brokers can't be read: ")) ?? [];
}

function peersOf(settings: Settings, nodes: readonly NodeRow[], asked: readonly string[]): Peer[] {
  const members = nodes
    .filter(({ hops }) => hops !== 0)
    .map((member) => ({ subject: member.name, addresses: member.addresses, member }));
  const at = (address: string): Peer => ({ subject: address, addresses: [address] });
  if (asked.length > 0)
    return asked.flatMap((word): Peer[] => {
      const named = members.filter(({ member }) => member.name === word || member.id === word);
      return named.length > 0 ? named : [at(linkAddress('the peer', word))];
    });
  const known = new Set(nodes.flatMap(({ addresses }) => addresses));
  const configured = settings.join.map(formatAddress).filter((address) => !known.has(address));
  // Of the far brokers only a gateway's own neighbours are tried, unless they are named: each dial costs bytes.
  const usual = members.filter(({ member: { far, running, hops } }) => !(far && running) || hops === 1);
  return [...usual, ...configured.map(at)];
}

function ownAddresses({ listen, advertise }: Settings, nodes: readonly NodeRow[]): Set<string> {
  const local = listen.flatMap((address) => [LOOPBACK, 'localhost'].map((host) => ({ ...address, host })));
  const configured = [...local, ...listen.flatMap((address) => reachableAt(address)), ...advertise];
  return new Set([
    ...configured.map(formatAddress),
    ...(nodes.find(({ hops }) => hops === 0)?.addresses ?? []),
  ]);
}

/** Runs all checks. `asked` has the names or addresses of the peers to try, or is empty for all of them. */
export async function diagnose(
  settings: Settings,
  remote: Remote,
  asked: readonly string[],
): Promise<Finding[]> {
  const report = new LocalFindings();
  const nodes = await askBroker(remote, report);
  const peers = peersOf(settings, nodes, asked);
  const ring = await report.attempt('problem', readKeyring(settings.data, settings.key));
  if (ring === undefined)
    report.add('note', `found no federation key in ${settings.data}: give the broker's --config or --data`);
  // A reverse proxy on this machine may pass links on to loopback.
  const isProxied = settings.advertise.some(({ scheme }) => scheme !== undefined);
  if (!isProxied && settings.listen.every(({ host }) => isLoopback(host)))
    report.add('note', '"listen" is on loopback, so no other machine can dial this broker');
  for (const port of ['amqp', 'http'] as const)
    if (!isLoopback(settings[port].host))
      report.add(
        'note',
        `"${port}" is open to the network without encryption: "${port}s" keeps passwords and messages private`,
      );
  if (peers.length === 0) report.add('note', 'no other broker is known: give an address to try');

  // The doctor uses the broker's own identity, because a key that has been replaced admits only known brokers.
  const identity = await report.attempt('problem', readIdentity(settings.data));
  const client = await LinkClient.start(identity ?? (await newIdentity()));
  const own = ownAddresses(settings, nodes);
  const examiner: Examiner = { client, ring, isOwn: (address) => own.has(address) };
  // Once there is a link, a `join` address that has gone out of date does no harm.
  const isLinked = asked.length === 0 && nodes.some(({ hops }) => hops === 1);
  const examined = async (peer: Peer): Promise<Finding[]> =>
    (await examinePeer(examiner, peer)).map((each) =>
      isLinked && peer.member === undefined && each.level === 'problem' ? { ...each, level: 'note' } : each,
    );
  try {
    for (let start = 0; start < peers.length; start += PEERS_AT_ONCE)
      report.findings.push(
        ...(await Promise.all(peers.slice(start, start + PEERS_AT_ONCE).map(examined))).flat(),
      );
  } finally {
    await client.stop();
  }
  return report.findings;
}
