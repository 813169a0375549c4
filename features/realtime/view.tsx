/** The console's list of real-time subscriptions, with each one's budget, path, latency and deadline. */
import type { JSX } from 'preact';
import {
  Badge,
  BrokerName,
  bytes,
  type Column,
  count,
  duration,
  Empty,
  EntityLink,
  Heading,
  type Section,
  Table,
  usePoll,
} from '../../app/console/page/index.ts';

/** A row of `/api/subscriptions`. */
interface Subscription {
  readonly vhost: string;
  readonly queue: string;
  readonly consumer_tag: string;
  readonly user: string;
  readonly node: string;
  readonly state: 'admitted' | 'degraded';
  readonly reason: string | null;
  readonly contract: {
    readonly class: string;
    readonly bytes: number | null;
    readonly period_ms: number | null;
    readonly deadline_ms: number | null;
  };
  readonly path: readonly { readonly from: string; readonly to: string; readonly bytes_per_second: number }[];
  readonly delivered: number | null;
  readonly missed: number | null;
  readonly dropped: number | null;
  readonly latency_ms: Readonly<Record<'p50' | 'p99' | 'max', number | null>>;
}

const icon = { path: 'M4 11a6 6 0 1 0 12 0a6 6 0 1 0 -12 0M10 11l2.4-2.6M8 2.5h4' };

function Who({ of }: { of: Subscription }): JSX.Element {
  return (
    <>
      <EntityLink section="queues" vhost={of.vhost} name={of.queue} />
      <small title={of.consumer_tag}>
        <bdi>{of.user}</bdi> on <bdi>{of.node}</bdi>
      </small>
    </>
  );
}

function State({ of }: { of: Subscription }): JSX.Element {
  return (
    <>
      <Badge tone={of.state === 'admitted' ? 'good' : 'bad'}>{of.state}</Badge>
      {of.reason && <small>{of.reason}</small>}
    </>
  );
}

function Budget({ of: { contract } }: { of: Subscription }): JSX.Element {
  return (
    <>
      {contract.bytes ? `${bytes(contract.bytes)} every ${duration(contract.period_ms)}` : 'None'}
      <small>{contract.class}</small>
    </>
  );
}

function Path({ of: { path } }: { of: Subscription }): JSX.Element {
  return (
    <ul class="plain-list">
      {path.length === 0 && <li class="quiet">No link reserved</li>}
      {path.map(({ from, to, bytes_per_second: perSecond }) => (
        <li key={`${from} ${to}`} class="hop">
          <BrokerName name={from} /> → <BrokerName name={to} />{' '}
          <span class="quiet">{bytes(perSecond)}/s</span>
        </li>
      ))}
    </ul>
  );
}

/** The bar is the 99th percentile's share of the deadline. */
function Latency({ of: { latency_ms: latency, contract } }: { of: Subscription }): JSX.Element {
  const share = contract.deadline_ms ? (latency.p99 ?? 0) / contract.deadline_ms : 0;
  return (
    <>
      {duration(latency.p99)} <span class="quiet">of {duration(contract.deadline_ms)}</span>
      <span class={`meter ${share > 1 ? 'bad' : share > 0.8 ? 'warn' : 'good'}`}>
        <span style={{ width: `${Math.min(100, share * 100)}%` }} />
      </span>
      <small>
        {latency.max === null
          ? 'nothing delivered yet'
          : `median ${duration(latency.p50)}, max ${duration(latency.max)}`}
      </small>
    </>
  );
}

function Missed({ of: { missed, dropped } }: { of: Subscription }): JSX.Element {
  return (
    <>
      {missed ? <Badge tone="bad">{count(missed)}</Badge> : count(missed)}
      {Boolean(dropped) && <small>{count(dropped)} dropped</small>}
    </>
  );
}

const COLUMNS: readonly Column<Subscription>[] = [
  { title: 'Queue', cell: (row) => <Who of={row} /> },
  { title: 'State', cell: (row) => <State of={row} /> },
  { title: 'Budget', kind: 'whole', cell: (row) => <Budget of={row} /> },
  { title: 'Path', cell: (row) => <Path of={row} /> },
  { title: 'p99 and deadline', kind: 'whole', cell: (row) => <Latency of={row} /> },
  { title: 'Delivered', kind: 'figure', cell: (row) => count(row.delivered) },
  { title: 'Missed', kind: 'figure', cell: (row) => <Missed of={row} /> },
];

function Subscriptions(): JSX.Element {
  return (
    <>
      <Heading
        title="Subscriptions"
        about="Consumers with a reserved budget and a deadline, and how well both are kept."
      />
      <Table
        rows={usePoll<Subscription[]>('subscriptions')}
        noun="subscriptions"
        columns={COLUMNS}
        keyOf={(row) => [row.vhost, row.queue, row.user, row.node, row.consumer_tag].join('\n')}
        empty={
          <Empty icon={icon} title="No subscription has a contract">
            A consumer reserves with <code>x-qos-class</code>, <code>x-qos-bytes</code> and{' '}
            <code>x-qos-period</code>.
          </Empty>
        }
      />
    </>
  );
}

export const section: Section = {
  key: 'subscriptions',
  title: 'Subscriptions',
  icon,
  order: 10,
  forAll: true,
  View: Subscriptions,
};
