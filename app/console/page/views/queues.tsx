/** The Queues view: the list, and a page for each queue with its figures, messages and bindings. */
import type { JSX } from 'preact';
import { path } from '../api.ts';
import { backlog, count, rate } from '../format.ts';
import { usePoll } from '../hooks.ts';
import {
  Badge,
  BrokerName,
  BrokerNames,
  Card,
  type Column,
  Empty,
  EntityLink,
  Facts,
  Heading,
  PagedTable,
  Pairs,
  Stale,
  Standbys,
  Stat,
  Waiting,
} from '../parts/index.ts';
import type { QueueRow } from '../rows.ts';
import type { ViewProps } from '../section.ts';
import { Bindings } from './bindings.tsx';
import { Messages } from './messages.tsx';
import { Publish } from './publish.tsx';

function Trouble({ queue }: { queue: QueueRow }): JSX.Element | null {
  if (queue.state === 'away') return <Badge>away</Badge>;
  if (queue.state !== 'running') return <Badge tone="bad">{queue.state.replace('_', ' ')}</Badge>;
  return queue.online.length < queue.copies ? (
    <Badge tone="warn">{`${queue.online.length} of ${queue.copies} copies`}</Badge>
  ) : null;
}

const COLUMNS: readonly Column<QueueRow>[] = [
  {
    title: 'Queue',
    cell: (queue) => (
      <>
        <EntityLink section="queues" {...queue} /> <Trouble queue={queue} />
      </>
    ),
  },
  {
    title: 'Home',
    cell: ({ node, far, site }) => (
      <>
        <BrokerName name={node} />
        {far && (
          <small>
            site <bdi>{site}</bdi>
          </small>
        )}
      </>
    ),
  },
  { title: 'Other holders', cell: (queue) => <Standbys of={queue} /> },
  { title: 'Consumers', sort: 'consumers', kind: 'figure', cell: (queue) => count(queue.consumers) },
  {
    title: 'Ready',
    sort: 'messages_ready',
    kind: 'figure',
    cell: ({ messages_ready: ready, outbox }) => (
      <>
        {count(ready)}
        {outbox.messages > 0 && <small>{count(outbox.messages)} to cross</small>}
      </>
    ),
  },
  {
    title: 'Unacked',
    sort: 'messages_unacknowledged',
    kind: 'figure',
    cell: (queue) => count(queue.messages_unacknowledged),
  },
  {
    title: 'In',
    sort: 'message_stats.publish_details.rate',
    kind: 'figure',
    cell: (queue) => rate(queue.message_stats?.publish_details.rate),
  },
  {
    title: 'Out',
    sort: 'message_stats.deliver_get_details.rate',
    kind: 'figure',
    cell: (queue) => rate(queue.message_stats?.deliver_get_details.rate),
  },
];

function Details({ queue }: { queue: QueueRow }): JSX.Element {
  const traits = [
    queue.durable ? 'durable' : 'transient',
    queue.exclusive && 'exclusive',
    queue.auto_delete && 'auto-delete',
  ];
  const facts = {
    Site: queue.site ?? undefined,
    Home: <BrokerName name={queue.node} />,
    'Other holders': <Standbys of={queue} />,
    'More may be on': queue.stranded_on.length > 0 ? <BrokerNames names={queue.stranded_on} /> : undefined,
    'Waits to cross': queue.far || queue.outbox.messages > 0 ? backlog(queue.outbox) : undefined,
    Consumers: count(queue.consumers),
    Vhost: queue.vhost,
    Kind: traits.filter(Boolean).join(', '),
    Arguments: <Pairs of={queue.arguments} none="None" />,
    Policy: queue.policy ? (
      <>
        {queue.policy} <Pairs of={queue.effective_policy_definition ?? {}} />
      </>
    ) : undefined,
  };
  return (
    <Card title="Details">
      <Facts of={facts} />
    </Card>
  );
}

function OneQueue({ vhost, name }: { vhost: string; name: string }): JSX.Element {
  const route = path`queues/${vhost}/${name}`;
  const polled = usePoll<QueueRow>(`${route}?fresh=false`, 1000);
  const { data: queue, at } = polled;
  return (
    <>
      <Heading title={name} back={['Queues', 'queues']}>
        {queue && <Trouble queue={queue} />}
      </Heading>
      {queue === undefined ? (
        <Waiting on={polled} />
      ) : (
        <>
          <dl class="stats">
            <Stat label="Ready" value={queue.messages_ready} at={at} />
            <Stat label="Unacknowledged" value={queue.messages_unacknowledged} at={at} />
            <Stat label="Published" unit="/s" value={queue.message_stats?.publish_details.rate} at={at} />
            <Stat label="Delivered" unit="/s" value={queue.message_stats?.deliver_get_details.rate} at={at} />
          </dl>
          <Stale of={polled} renewing={[route]} />
          <div class="columns">
            <div class="stack">
              <Messages route={route} />
              <Bindings route={`${route}/bindings`} end="source" />
            </div>
            <div class="stack">
              <Details queue={queue} />
              <Publish vhost={vhost} exchange="amq.default" routingKey={name} />
            </div>
          </div>
        </>
      )}
    </>
  );
}

export function Queues({ place: [vhost, name] }: ViewProps): JSX.Element {
  if (vhost !== undefined && name !== undefined) return <OneQueue vhost={vhost} name={name} />;
  return (
    <>
      <Heading
        title="Queues"
        about="Each has one home, which dispatches it, and holders that keep its messages."
      />
      <PagedTable
        route="queues"
        noun="queues"
        columns={COLUMNS}
        keyOf={(queue) => `${queue.vhost}\n${queue.name}`}
        empty={
          <Empty icon="queues" title="No queues yet">
            A queue appears here as soon as a client of any broker declares it.
          </Empty>
        }
      />
    </>
  );
}
