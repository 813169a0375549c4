/** The console's list of bridges, with the state and the counts of each. */
import type { JSX } from 'preact';
import {
  type Arguments,
  Badge,
  BrokerName,
  type Column,
  count,
  Empty,
  Heading,
  Pairs,
  type Section,
  Table,
  usePoll,
} from '../../app/console/page/index.ts';

/** A row of `/api/bridges`. */
interface Bridge {
  readonly name: string;
  readonly vhost: string;
  readonly node: string | null;
  readonly state: string;
  readonly reason: string | null;
  readonly source: Arguments;
  readonly target: Arguments;
  readonly forwarded: number | null;
  readonly refused: number | null;
}

const icon = { path: 'M2 13h16M5.5 5v11M14.5 5v11M5.5 6c2 5 7 5 9 0M5.5 6 2 10.5M14.5 6l3.5 4.5' };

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

function Bridges(): JSX.Element {
  return (
    <>
      <Heading title="Bridges" about="They carry messages to and from brokers outside the federation." />
      <Table
        rows={usePoll<Bridge[]>('bridges')}
        noun="bridges"
        columns={COLUMNS}
        keyOf={(bridge) => `${bridge.vhost}\n${bridge.name}`}
        empty={
          <Empty icon={icon} title="No bridges yet">
            A bridge joins a queue here to another broker, such as a data centre's RabbitMQ.
          </Empty>
        }
      />
    </>
  );
}

export const section: Section = { key: 'bridges', title: 'Bridges', icon, order: 40, View: Bridges };
