/** The Map view, which is the console's front page: health, totals, the map of brokers and the latest recovery. */
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { DemoState, TopologyView } from '../../shapes.ts';
import { ago } from '../format.ts';
import { usePoll } from '../hooks.ts';
import {
  BrokerCard,
  BrokerMap,
  brokerNamed,
  DemoControls,
  type Layer,
  Legend,
  SiteLinks,
  Verdict,
} from '../map/index.ts';
import { Card, Choice, Empty, Stale, Stat, Waiting } from '../parts/index.ts';
import type { NodeRow, SiteLinkRow } from '../rows.ts';
import type { ViewProps } from '../section.ts';
import { type AgedRecovery, useRecoveries } from './history.ts';
import { Timeline } from './timeline.tsx';

const LAYERS = [
  ['links', 'Links'],
  ['scopes', 'Monitor scopes'],
] as const;

/** A recovery can end this long before the answering broker notices the failure itself. */
const NOTICE_LAG_MS = 1000;

/** Returns, for each unreachable broker, its latest recovery since it was lost. */
function inForce(recoveries: readonly AgedRecovery[], topology: TopologyView): AgedRecovery[] {
  return recoveries.filter((recovery) => {
    const broker = brokerNamed(topology, recovery.failed, false);
    return (
      broker?.running === false &&
      recovery.ageMs <= (broker.lost_ms_ago ?? Infinity) + NOTICE_LAG_MS &&
      recoveries.findLast(({ failed }) => failed === recovery.failed) === recovery
    );
  });
}

function Totals({ overview: { data, at } }: Pick<ViewProps, 'overview'>): JSX.Element {
  const stats = data?.message_stats;
  return (
    <dl class="stats">
      <Stat label="Published" unit="/s" value={stats?.publish_details.rate} at={at} />
      <Stat label="Delivered" unit="/s" value={stats?.deliver_get_details.rate} at={at} />
      <Stat label="Messages queued" value={data?.queue_totals.messages} at={at} />
      <Stat label="Connections" value={data?.object_totals.connections} />
    </dl>
  );
}

function Story({ recovery }: { recovery: AgedRecovery | undefined }): JSX.Element {
  if (recovery === undefined)
    return (
      <Card title="Recoveries">
        <Empty icon="recoveries" title="None so far">
          When a broker fails, the others give its queues new homes. How they did it is told here.
        </Empty>
      </Card>
    );
  return (
    <Card title={`Recovery of ${recovery.failed}`} aside={<span class="quiet">{ago(recovery.ageMs)}</span>}>
      <Timeline recovery={recovery} />
    </Card>
  );
}

export function Federation({ user, health, overview, place: [wanted] }: ViewProps): JSX.Element {
  const polled = usePoll<TopologyView>('topology', 1000);
  const demo = usePoll<DemoState>(user.demo && user.administrator ? 'demo' : undefined, 400).data;
  const nodes = usePoll<NodeRow[]>('nodes', 3000).data ?? [];
  const topology = polled.data;
  const links = usePoll<SiteLinkRow[]>('links').data ?? [];
  const recoveries = useRecoveries(topology);
  const [layer, setLayer] = useState<Layer>('links');
  const [pickedId, setPickedId] = useState<string>();
  const self = topology?.brokers.find(({ id }) => id === topology.self);
  const controls = demo && <DemoControls demo={demo} seenFrom={self?.name} />;
  if (topology === undefined)
    return (
      <>
        <Waiting on={polled} />
        {polled.error && controls}
      </>
    );

  const picked = topology.brokers.find(({ id }) => id === pickedId);
  const chosen = recoveries.find(({ id }) => id === wanted);
  const drawn = chosen === undefined ? inForce(recoveries, topology) : [chosen];
  const putBack = (): void => {
    document.querySelector<HTMLElement>('.node[aria-pressed=true]')?.focus();
    setPickedId(undefined);
  };
  const reports = new Map(nodes.map((node) => [node.id, node]));
  const scene = {
    topology,
    reports,
    links,
    layer,
    focus: picked?.id,
    recoveries: drawn,
    cuts: demo?.cuts ?? [],
  };
  return (
    <>
      <Verdict scene={scene} health={health.data} />
      <Totals overview={overview} />
      <Stale of={overview} renewing={['overview']} />
      <div class="columns">
        <div class="stack">
          <div class="first">
            <Card
              title="Map"
              aside={<Choice label="Show" options={LAYERS} value={layer} onChange={setLayer} />}
            >
              <BrokerMap scene={scene} onPick={setPickedId} />
              <Legend scene={scene} />
            </Card>
          </div>
          {controls}
        </div>
        <div class="stack">
          {picked && <BrokerCard broker={picked} scene={scene} onClose={putBack} />}
          <Story recovery={drawn.at(-1) ?? recoveries.at(-1)} />
        </div>
      </div>
      <SiteLinks links={links} />
    </>
  );
}
