import type { JSX } from 'preact';
import { asText } from '../format.ts';
import { usePoll } from '../hooks.ts';
import { Badge, Empty, Heading, Pairs } from '../parts/pieces.tsx';
import { type Column, Table } from '../parts/table.tsx';
import type { Binding } from '../rows.ts';
import { bindingKey, ENDS } from './bindings.tsx';

const LANGUAGES = Object.entries({ 'x-xpath': 'XPath', 'x-jsonpath': 'JSONPath', 'x-selector': 'Selector' });

const languageOf = (binding: Binding): [key: string, name: string] | undefined =>
  LANGUAGES.find(([key]) => key in binding.arguments);

function Expression({ binding }: { binding: Binding }): JSX.Element {
  const { [languageOf(binding)?.[0] ?? '']: expression, ...others } = binding.arguments;
  return (
    <>
      <pre>{asText(expression)}</pre>
      <Pairs of={others} />
    </>
  );
}

const COLUMNS: readonly Column<Binding>[] = [
  ENDS.source,
  ENDS.destination,
  { title: 'Language', cell: (binding) => <Badge tone="accent">{languageOf(binding)?.[1]}</Badge> },
  { title: 'Expression', kind: 'wide', cell: (binding) => <Expression binding={binding} /> },
];

export function Topics(): JSX.Element {
  const bindings = usePoll<Binding[]>('bindings', 5000);
  return (
    <>
      <Heading title="Content topics" about="Bindings that pick messages by what they say." />
      <Table
        rows={{ ...bindings, data: bindings.data?.filter(languageOf) }}
        noun="topics"
        columns={COLUMNS}
        keyOf={bindingKey}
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
