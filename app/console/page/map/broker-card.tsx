import type { JSX } from 'preact';
import type { BrokerRow, TopologyView } from '../../shapes.ts';
import { duration, plural, UNKNOWN } from '../format.ts';
import { Icon } from '../parts/icon.tsx';
import { Badge, BrokerName, BrokerNames, Card, Facts } from '../parts/pieces.tsx';

interface Props {
  readonly broker: BrokerRow;
  readonly topology: TopologyView;
  readonly onClose: () => void;
}

export function BrokerCard({ broker, topology, onClose }: Props): JSX.Element {
  const { id, running, hops } = broker;
  const nameOf = (other: string): string => topology.brokers.find((each) => each.id === other)?.name ?? other;
  const scope = topology.brokers.filter((each) => each.running && each.watchers.includes(id));
  const links = topology.links.filter(({ from, to, state }) => state === 'up' && (from === id || to === id));
  const facts = {
    State: (
      <span class="chips">
        {running ? <Badge tone="good">running</Badge> : <Badge tone="bad">unreachable</Badge>}
        {broker.being_drained && <Badge tone="warn">draining</Badge>}
        {broker.acting_landmark && <Badge tone="accent">landmark</Badge>}
      </span>
    ),
    Distance:
      hops === 0
        ? 'This broker'
        : hops === null
          ? undefined
          : `${duration(broker.round_trip_ms)}, ${plural(hops, 'hop')}`,
    Subnet: broker.subnet,
    Zone: broker.zone || undefined,
    Clients: <code>{broker.amqp_address}</code>,
    'Home of': `${plural(broker.queues, 'queue')}, ${plural(broker.exchanges, 'exchange')}`,
    Recovery: broker.recovery === null ? UNKNOWN : `${broker.recovery} mode`,
    'Watched by': running ? <BrokerNames names={broker.watchers.map(nameOf)} /> : undefined,
    Watches: running ? <BrokerNames names={scope.map(({ name }) => name)} /> : undefined,
    Links:
      links.length === 0 ? undefined : (
        <ul class="plain-list">
          {links.map(({ from, to, round_trip_ms: ms }) => (
            <li key={from + to}>
              <BrokerName name={nameOf(from === id ? to : from)} /> {duration(ms)}
            </li>
          ))}
        </ul>
      ),
    Id: <code class="quiet">{id}</code>,
  };
  const close = (
    <button type="button" class="button plain" aria-label="Close" onClick={onClose}>
      <Icon name="close" />
    </button>
  );
  return (
    <Card title={`Broker ${broker.name}`} aside={close}>
      <Facts of={facts} />
    </Card>
  );
}
