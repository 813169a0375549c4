/** The banner above the map, which says what is wrong with the federation, or that nothing is. */
import type { JSX } from 'preact';
import type { BrokerRow } from '../../shapes.ts';
import { count, listed, sentence } from '../format.ts';
import { Icon } from '../parts/index.ts';
import type { Health } from '../rows.ts';
import { type Trouble, troublesOf } from './condition.ts';
import { islandsOf } from './layout.ts';
import type { Scene } from './strokes.ts';

/** The health check's reasons that the banner leaves out, because it reports them itself with the brokers' names. */
const TOLD_BY_NAME = ['island', 'brokers_down', 'sites_cut_off', 'low_disk', 'low_memory', 'draining'];

function findingsIn({ topology: { brokers }, reports }: Scene): string[] {
  const islands = islandsOf(brokers);
  const cutOff = new Set(brokers.flatMap(({ absence, subnet }) => (absence === 'cut_off' ? subnet : [])));
  const told = (label: string, isMeant: (broker: BrokerRow) => boolean): string[] => {
    const names = brokers.filter(isMeant).map(({ name }) => name);
    return names.length === 0 ? [] : [`${label}: ${listed(names)}.`];
  };
  const has = (trouble: Trouble) => (broker: BrokerRow) => troublesOf(broker, reports).includes(trouble);
  return [
    ...(cutOff.size === 0 ? [] : [`Sites out of reach: ${listed([...cutOff])}.`]),
    ...told('Down or cut off', (broker) => has('unreachable')(broker) && !islands.has(broker.island)),
    ...[...islands].flatMap((number) =>
      told('On an island, or down together', ({ island, absence }) => island === number && absence === null),
    ),
    ...told('Blocking publishers for want of disk', has('low on disk')),
    ...told('Blocking publishers for want of memory', has('low on memory')),
    ...told('Draining', has('draining')),
  ];
}

function headline(total: number, lost: number): string {
  if (lost > 0) return `${count(lost)} of ${count(total)} brokers ${lost === 1 ? 'is' : 'are'} unreachable`;
  if (total === 1) return 'The broker is running';
  return total === 2 ? 'Both brokers are running' : `All ${count(total)} brokers are running`;
}

export function Verdict({ scene, health }: { scene: Scene; health: Health | undefined }): JSX.Element {
  const brokers = scene.topology.brokers.filter(({ absence }) => absence !== 'away');
  const away = scene.topology.brokers.length - brokers.length;
  const lost = brokers.filter(({ running }) => !running).length;
  const reasons = (health?.status === 'degraded' ? health.reasons : []).filter(
    ({ kind }) => !TOLD_BY_NAME.includes(kind),
  );
  const findings = [...findingsIn(scene), ...reasons.map(({ detail }) => sentence(detail))];
  const tone = lost > 0 ? 'bad' : findings.length > 0 ? 'warn' : 'good';
  return (
    <div class={`verdict ${tone}`} role="status">
      <Icon name={tone} />
      <div>
        <h1>
          {headline(brokers.length, lost)}
          {away > 0 && `, and ${count(away)} more ${away === 1 ? 'is' : 'are'} away`}
        </h1>
        <p class="quiet">{findings.length === 0 ? 'Nothing needs your attention.' : findings.join(' ')}</p>
      </div>
    </div>
  );
}
