import type { JSX } from 'preact';
import { asText, count } from '../format.ts';
import { usePoll } from '../hooks.ts';
import { Badge, BrokerName, Empty, Heading, Pairs } from '../parts/pieces.tsx';
import { type Column, Table } from '../parts/table.tsx';
import type { Arguments, Bridge } from '../rows.ts';

function End({ end }: { end: unknown }): JSX.Element {
  return typeof end === 'object' && end !== null ? (
    <Pairs of={end as Arguments} />
  ) : (
    <code>{asText(end)}</code>
  );
}

const COLUMNS: readonly Column<Bridge>[] = [
  {
    title: 'Bridge',
    cell: ({ name, vhost }) => (
      <span class="entity">
        <bdi>{name}</bdi>
        {vhost !== '/' && <Badge>{vhost}</Badge>}
      </span>
    ),
  },
  {
    title: 'State',
    cell: ({ state, reason }) => (
      <>
        <Badge tone={state === 'running' ? 'good' : 'warn'}>{state}</Badge>
        {reason && <small>{reason}</small>}
      </>
    ),
  },
  { title: 'Home', cell: ({ node }) => <BrokerName name={node} /> },
  { title: 'From', kind: 'wide', cell: ({ source }) => <End end={source} /> },
  { title: 'To', kind: 'wide', cell: ({ target }) => <End end={target} /> },
  { title: 'Forwarded', kind: 'figure', cell: ({ forwarded }) => count(forwarded) },
];

export function Bridges(): JSX.Element {
  return (
    <>
      <Heading title="Bridges" about="They carry messages to and from brokers outside the federation." />
      <Table
        rows={usePoll<Bridge[]>('bridges')}
        noun="bridges"
        columns={COLUMNS}
        keyOf={(bridge) => `${bridge.vhost}\n${bridge.name}`}
        empty={
          <Empty icon="bridges" title="No bridges yet">
            A bridge joins a queue here to another broker, such as a data centre's RabbitMQ.
          </Empty>
        }
      />
    </>
  );
}
