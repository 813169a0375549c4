import type { JSX } from 'preact';
import { count } from '../../app/console/page/format.ts';
import { usePoll } from '../../app/console/page/hooks.ts';
import { Badge, BrokerName, Empty, Heading, Pairs } from '../../app/console/page/parts/pieces.tsx';
import { type Column, Table } from '../../app/console/page/parts/table.tsx';
import type { Bridge } from '../../app/console/page/rows.ts';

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
        <Badge tone={state === 'running' ? 'good' : state === 'down' ? 'bad' : 'warn'}>{state}</Badge>
        {reason && <small>{reason}</small>}
      </>
    ),
  },
  { title: 'Home', cell: ({ node }) => node && <BrokerName name={node} /> },
  { title: 'From', kind: 'wide', cell: ({ source }) => <Pairs of={source} /> },
  { title: 'To', kind: 'wide', cell: ({ target }) => <Pairs of={target} /> },
  { title: 'Forwarded', kind: 'figure', cell: ({ forwarded }) => count(forwarded) },
  { title: 'Refused', kind: 'figure', cell: ({ refused }) => count(refused) },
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
