import type { JSX } from 'preact';
import type { TopologyView } from '../../shapes.ts';
import { ago } from '../format.ts';
import { usePoll } from '../hooks.ts';
import { Card, Empty, Heading, Waiting } from '../parts/index.ts';
import { link } from '../place.ts';
import { useRecoveries } from './history.ts';
import { Timeline } from './timeline.tsx';

/** The Recoveries view: a timeline for each recovery that the broker has a record of. */
export function Recoveries(): JSX.Element {
  const topology = usePoll<TopologyView>('topology');
  const recoveries = useRecoveries(topology.data);
  return (
    <>
      <Heading title="Recoveries" about="How the federation healed itself, the latest first." />
      {topology.data === undefined && <Waiting on={topology} />}
      {topology.data?.recoveries.length === 0 && (
        <div class="listing">
          <Empty icon="recoveries" title="No recoveries so far">
            A failure that needs no new home and no new link leaves no record.
          </Empty>
        </div>
      )}
      <div class="gallery">
        {recoveries.toReversed().map((recovery) => (
          <Card
            key={recovery.id}
            title={`Recovery of ${recovery.failed}`}
            aside={<span class="quiet">{ago(recovery.ageMs)}</span>}
          >
            <Timeline recovery={recovery} />
            <a class="button" href={link('map', recovery.id)}>
              Show on the map
            </a>
          </Card>
        ))}
      </div>
    </>
  );
}
