import type { JSX } from 'preact';
import { count } from '../../app/console/page/format.ts';
import { usePoll } from '../../app/console/page/hooks.ts';
import { Badge, Empty, EntityLink, Heading, Pairs } from '../../app/console/page/parts/pieces.tsx';
import { type Column, Table } from '../../app/console/page/parts/table.tsx';
import type { Topic } from '../../app/console/page/rows.ts';

const LANGUAGES = { xpath: 'XPath', jsonpath: 'JSONPath', selector: 'Selector' } as const;

function Expression({ topic }: { topic: Topic }): JSX.Element {
  return (
    <div class="expression">
      <span class="chips">
        <Badge tone="accent">{LANGUAGES[topic.language]}</Badge>
        {topic.replay && <Badge>replays</Badge>}
        <bdi>{topic.name}</bdi>
      </span>
      <pre>{topic.expression}</pre>
      <Pairs of={topic.namespaces ?? {}} />
    </div>
  );
}

function Problems({ topic }: { topic: Topic }): JSX.Element {
  const { over_budget: overBudget, unparsable, unparsable_reason: reason } = topic;
  return (
    <>
      <span class="chips">
        {overBudget + unparsable === 0 && <span class="quiet">None</span>}
        {overBudget > 0 && <Badge tone="warn">{count(overBudget)} over budget</Badge>}
        {unparsable > 0 && <Badge tone="warn">{count(unparsable)} unparsable</Badge>}
      </span>
      {reason && <small>{reason}</small>}
    </>
  );
}

const COLUMNS: readonly Column<Topic>[] = [
  { title: 'Topic', cell: (topic) => <Expression topic={topic} /> },
  {
    title: 'From',
    cell: ({ vhost, exchange }) => <EntityLink section="exchanges" vhost={vhost} name={exchange} />,
  },
  {
    title: 'To',
    cell: ({ vhost, destination, destination_type: type }) => (
      <EntityLink section={`${type}s`} vhost={vhost} name={destination} />
    ),
  },
  { title: 'Problems', cell: (topic) => <Problems topic={topic} /> },
  { title: 'Matched', kind: 'figure', cell: ({ matched }) => count(matched) },
];

export function Topics(): JSX.Element {
  return (
    <>
      <Heading title="Content topics" about="Bindings that pick messages by what they say." />
      <Table
        rows={usePoll<Topic[]>('topics', 3000)}
        noun="topics"
        columns={COLUMNS}
        keyOf={(topic) =>
          [topic.vhost, topic.exchange, topic.name, topic.destination, topic.expression].join('\n')
        }
        empty={
          <Empty icon="topics" title="No content topics yet">
            Bind a queue to an exchange of type <code>x-content</code> with <code>x-xpath</code>,{' '}
            <code>x-jsonpath</code> or <code>x-selector</code>.
          </Empty>
        }
      />
    </>
  );
}
