/** The console's list of content topics, with how many messages each has matched. */
import type { JSX } from 'preact';
import {
  type Arguments,
  Badge,
  type Binding,
  type Column,
  count,
  Empty,
  EntityLink,
  Heading,
  Pairs,
  type Section,
  Table,
  usePoll,
} from '../../app/console/page/index.ts';

/** A row of `/api/topics`. */
interface Topic extends Pick<Binding, 'vhost' | 'destination' | 'destination_type'> {
  readonly exchange: string;
  readonly name: string;
  readonly language: 'xpath' | 'jsonpath' | 'selector';
  readonly expression: string;
  readonly namespaces?: Arguments | null;
  readonly replay: boolean;
  readonly matched: number;
  readonly over_budget: number;
  readonly unparsable: number;
  readonly unparsable_reason: string | null;
}

const icon = { path: 'M3 4h14l-5.3 6.4v5L8.3 17v-6.6z' };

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

function Topics(): JSX.Element {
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
          <Empty icon={icon} title="No content topics yet">
            Bind a queue to an exchange of type <code>x-content</code> with <code>x-xpath</code>,{' '}
            <code>x-jsonpath</code> or <code>x-selector</code>.
          </Empty>
        }
      />
    </>
  );
}

export const section: Section = {
  key: 'topics',
  title: 'Topics',
  icon,
  order: 20,
  forAll: true,
  View: Topics,
};
