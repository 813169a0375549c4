import type { JSX } from 'preact';
import { bytes, count, duration } from '../../app/console/page/format.ts';
import { usePoll } from '../../app/console/page/hooks.ts';
import { Badge, BrokerName, Empty, EntityLink, Heading } from '../../app/console/page/parts/pieces.tsx';
import { type Column, Table } from '../../app/console/page/parts/table.tsx';
import type { Subscription } from '../../app/console/page/rows.ts';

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

export function Subscriptions(): JSX.Element {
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
          <Empty icon="subscriptions" title="No subscription has a contract">
            A consumer reserves with <code>x-qos-class</code>, <code>x-qos-bytes</code> and{' '}
            <code>x-qos-period</code>.
          </Empty>
        }
      />
    </>
  );
}
