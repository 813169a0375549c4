/** The card with the details of the broker that is picked on the map. */
import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { BrokerRow, TopologyView } from '../../shapes.ts';
import { ago, bytes, count, duration, plural, span } from '../format.ts';
import { Badge, BrokerName, BrokerNames, Card, Facts, Icon } from '../parts/index.ts';
import type { NodeRow } from '../rows.ts';
import { troublesOf } from './condition.ts';
import type { Scene } from './strokes.ts';

type Known = Record<string, ComponentChildren>;

function resources(report: NodeRow | undefined): Known {
  if (report?.uptime === undefined) return {};
  return {
    Up: `${span(report.uptime)}, version ${report.version}`,
    Memory: `${bytes(report.mem_used)} of ${bytes(report.mem_limit)}`,
    Disk: `${bytes(report.disk_free)} free`,
    Connections: count(report.connections),
    'As of': report.figures_age_ms ? ago(report.figures_age_ms) : undefined,
  };
}

function neighbourhood(
  { id, hops, round_trip_ms: ms, recovery, watchers }: BrokerRow,
  topology: TopologyView,
): Known {
  const nameOf = (other: string): string => topology.brokers.find((each) => each.id === other)?.name ?? other;
  const scope = topology.brokers.filter((each) => each.running && each.watchers.includes(id));
  const links = topology.links.filter(({ from, to, state }) => state === 'up' && (from === id || to === id));
  return {
    Distance: hops ? `${duration(ms)}, ${plural(hops, 'hop')}` : 'This broker',
    Recovery: recovery === null ? undefined : `${recovery} mode`,
    'Watched by': recovery === null ? undefined : <BrokerNames names={watchers.map(nameOf)} />,
    Watches: recovery === null ? undefined : <BrokerNames names={scope.map(({ name }) => name)} />,
    Links: (
      <ul class="plain-list">
        {links.length === 0 && <li class="quiet">None</li>}
        {links.map((link) => (
          <li key={link.from + link.to}>
            <BrokerName name={nameOf(link.from === id ? link.to : link.from)} />{' '}
            {duration(link.round_trip_ms)}
          </li>
        ))}
      </ul>
    ),
  };
}

export function BrokerCard(props: { broker: BrokerRow; scene: Scene; onClose: () => void }): JSX.Element {
  const { broker, scene, onClose } = props;
  const { id, running } = broker;
  const frame = useRef<HTMLDivElement>(null);
  // On a phone the card is below the map, so it may have to be scrolled into view.
  useEffect(() => {
    const top = frame.current?.getBoundingClientRect().top ?? 0;
    if (top > innerHeight - 120) scrollBy({ top: top - innerHeight * 0.55, behavior: 'smooth' });
  }, [id]);
  const facts = {
    State: (
      <span class="chips">
        {running && <Badge tone="good">running</Badge>}
        {broker.absence === 'away' && <Badge>away</Badge>}
        {broker.mobile && <Badge tone="accent">mobile</Badge>}
        {troublesOf(broker, scene.reports).map((trouble) => (
          <Badge key={trouble} tone={running ? 'warn' : 'bad'}>
            {trouble}
          </Badge>
        ))}
        {broker.acting_landmark && <Badge tone="accent">landmark</Badge>}
      </span>
    ),
    Lost: broker.lost_ms_ago === null ? undefined : ago(broker.lost_ms_ago),
    'Home of': `${plural(broker.queues, 'queue')}, ${plural(broker.exchanges, 'exchange')}`,
    ...(running && resources(scene.reports.get(id))),
    Subnet: broker.subnet,
    Zone: broker.zone || undefined,
    AMQPS: broker.amqps_address === null ? undefined : <code>{broker.amqps_address}</code>,
    AMQP: <code>{broker.amqp_address}</code>,
    ...(running && neighbourhood(broker, scene.topology)),
    Id: <code class="quiet">{id}</code>,
  };
  const close = (
    <button type="button" class="button plain" aria-label="Close" onClick={onClose}>
      <Icon name="close" />
    </button>
  );
  return (
    <div ref={frame} class="first">
      <Card title={`Broker ${broker.name}`} aside={close}>
        <Facts of={facts} />
      </Card>
    </div>
  );
}
