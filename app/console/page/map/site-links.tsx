/** The card under the map with this site's far links: their state, bytes, budgets and what waits to cross. */
import type { JSX } from 'preact';
import { backlog, bitRate, bytes, count, duration, span } from '../format.ts';
import { Badge, BrokerName, Card, type Column, EntityLink, Table } from '../parts/index.ts';
import type { SiteLinkRow } from '../rows.ts';

const SHOWN_QUEUES = 3;
const STATE_TONES = { up: 'good', down: 'bad', away: undefined, unused: undefined } as const;
const BUDGET_TONES = { ok: 'good', near: 'warn', spent: 'bad' } as const;

function Ends({ of }: { of: SiteLinkRow }): JSX.Element {
  return (
    <>
      <span class="chips">
        <bdi>{of.name}</bdi>
        {of.thin && <Badge>thin</Badge>}
        {of.metered && <Badge>metered</Badge>}
      </span>
      <small>
        <BrokerName name={of.gateway} /> – <BrokerName name={of.far_gateway} />
      </small>
    </>
  );
}

function Month({ of: { month, budget, spent } }: { of: SiteLinkRow }): JSX.Element {
  return (
    <>
      {bytes(month.sent + month.received)} {budget && <span class="quiet">of {bytes(budget.bytes)}</span>}
      {budget && (
        <span class={`meter ${BUDGET_TONES[budget.state]}`}>
          <span style={{ width: `${Math.min(100, (100 * budget.used) / budget.bytes)}%` }} />
        </span>
      )}
      {spent && <small>budget used up</small>}
    </>
  );
}

function Waiting({ of: { waiting, queues } }: { of: SiteLinkRow }): JSX.Element {
  return (
    <>
      {backlog(waiting)}
      {queues.slice(0, SHOWN_QUEUES).map(({ vhost, name, messages }) => (
        <small key={`${vhost}\n${name}`}>
          {count(messages)} for <EntityLink section="queues" vhost={vhost} name={name} />
        </small>
      ))}
    </>
  );
}

const COLUMNS: readonly Column<SiteLinkRow>[] = [
  { title: 'To', cell: (link) => <Ends of={link} /> },
  {
    title: 'State',
    kind: 'whole',
    cell: ({ state, state_ms: ms }) => (
      <>
        <Badge tone={STATE_TONES[state]}>{state}</Badge>
        <small>for {span(ms)}</small>
      </>
    ),
  },
  { title: 'Rate', kind: 'figure', cell: (link) => bitRate(link.bytes_per_second) },
  { title: 'Round trip', kind: 'figure', cell: (link) => duration(link.round_trip_ms) },
  { title: 'Today', kind: 'figure', cell: ({ today }) => bytes(today.sent + today.received) },
  { title: 'This month', kind: 'whole', cell: (link) => <Month of={link} /> },
  { title: 'Waits to cross', kind: 'wide', cell: (link) => <Waiting of={link} /> },
];

export function SiteLinks({ links }: { links: readonly SiteLinkRow[] }): JSX.Element | null {
  if (links.length === 0) return null;
  return (
    <Card title="Links of this site">
      <Table rows={{ data: links }} noun="links" columns={COLUMNS} keyOf={({ name }) => name} empty={null} />
    </Card>
  );
}
