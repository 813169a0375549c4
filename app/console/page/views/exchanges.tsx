/** The Exchanges view: the list, and a page for each exchange with its bindings and a form to publish. */
import type { JSX } from 'preact';
import { path } from '../api.ts';
import { usePoll } from '../hooks.ts';
import {
  Badge,
  BrokerName,
  Card,
  type Column,
  Empty,
  EntityLink,
  Facts,
  Heading,
  PagedTable,
  Pairs,
  Waiting,
} from '../parts/index.ts';
import type { ExchangeRow } from '../rows.ts';
import type { ViewProps } from '../section.ts';
import { Bindings } from './bindings.tsx';
import { Publish } from './publish.tsx';

function Home({ exchange: { built_in: isBuiltIn, node } }: { exchange: ExchangeRow }): JSX.Element {
  return isBuiltIn ? <span class="quiet">Every broker</span> : <BrokerName name={node} />;
}

function traitsOf({ durable, auto_delete: autoDelete, internal }: ExchangeRow): string {
  return [durable ? 'durable' : 'transient', autoDelete && 'auto-delete', internal && 'internal']
    .filter(Boolean)
    .join(', ');
}

const COLUMNS: readonly Column<ExchangeRow>[] = [
  { title: 'Exchange', cell: (exchange) => <EntityLink section="exchanges" {...exchange} /> },
  { title: 'Type', cell: ({ type }) => <Badge>{type}</Badge> },
  { title: 'Home', cell: (exchange) => <Home exchange={exchange} /> },
  { title: 'Kind', cell: traitsOf },
  { title: 'Arguments', kind: 'wide', cell: (exchange) => <Pairs of={exchange.arguments} /> },
];

function OneExchange({ vhost, name }: { vhost: string; name: string }): JSX.Element {
  const route = path`exchanges/${vhost}/${name}`;
  const polled = usePoll<ExchangeRow>(route);
  const exchange = polled.data;
  return (
    <>
      <Heading title={name} back={['Exchanges', 'exchanges']}>
        {exchange && <Badge>{exchange.type}</Badge>}
      </Heading>
      {exchange === undefined ? (
        <Waiting on={polled} />
      ) : (
        <div class="columns">
          <div class="stack">
            <Card title="Details">
              <Facts
                of={{
                  Home: <Home exchange={exchange} />,
                  Vhost: vhost,
                  Kind: traitsOf(exchange),
                  Arguments: <Pairs of={exchange.arguments} none="None" />,
                  Policy: exchange.policy ?? undefined,
                }}
              />
            </Card>
            {exchange.name !== '' && <Bindings route={`${route}/bindings/source`} end="destination" />}
          </div>
          <div class="stack">{!exchange.internal && <Publish vhost={vhost} exchange={name} />}</div>
        </div>
      )}
    </>
  );
}

export function Exchanges({ place: [vhost, name] }: ViewProps): JSX.Element {
  if (vhost !== undefined && name !== undefined) return <OneExchange vhost={vhost} name={name} />;
  return (
    <>
      <Heading title="Exchanges" about="Open one to see its bindings, or to publish a test message." />
      <PagedTable
        route="exchanges"
        noun="exchanges"
        columns={COLUMNS}
        keyOf={(exchange) => `${exchange.vhost}\n${exchange.name}`}
        empty={<Empty icon="exchanges" title="No exchanges that you may see" />}
      />
    </>
  );
}
