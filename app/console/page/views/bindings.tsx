import type { JSX } from 'preact';
import { usePoll } from '../hooks.ts';
import { Card, type Column, EntityLink, Pairs, Table } from '../parts/index.ts';
import type { Binding } from '../rows.ts';

const ENDS: Readonly<Record<'source' | 'destination', Column<Binding>>> = {
  source: {
    title: 'From',
    cell: ({ vhost, source }) => <EntityLink section="exchanges" vhost={vhost} name={source} />,
  },
  destination: {
    title: 'To',
    cell: ({ vhost, destination, destination_type: type }) => (
      <EntityLink section={`${type}s`} vhost={vhost} name={destination} />
    ),
  },
};

const RULE: readonly Column<Binding>[] = [
  { title: 'Routing key', cell: (binding) => <code>{binding.routing_key}</code> },
  { title: 'Arguments', kind: 'wide', cell: (binding) => <Pairs of={binding.arguments} /> },
];

function bindingKey(binding: Binding): string {
  const { vhost, source, destination, destination_type: type, routing_key: key } = binding;
  return [vhost, source, type[0], destination, key, JSON.stringify(binding.arguments)].join('\n');
}

/** The card that lists the bindings of a queue or an exchange. `end` says which of each binding's ends to show. */
export function Bindings({ route, end }: { route: string; end: keyof typeof ENDS }): JSX.Element {
  const rows = usePoll<Binding[]>(route, 5000);
  const empty = <p class="quiet">None.</p>;
  return (
    <Card title="Bindings">
      <Table rows={rows} noun="bindings" columns={[ENDS[end], ...RULE]} keyOf={bindingKey} empty={empty} />
    </Card>
  );
}
