/** What is wrong with the federation, in a line or a few. */
import type { JSX } from 'preact';
import type { TopologyView } from '../../shapes.ts';
import { count, listed, sentence } from '../format.ts';
import { Icon } from '../parts/icon.tsx';
import type { Health } from '../rows.ts';
import { islandsOf } from './layout.ts';

function findingsIn({ brokers }: TopologyView): string[] {
  const islands = islandsOf(brokers);
  const names = (isMeant: (broker: (typeof brokers)[number]) => boolean): string[] =>
    brokers.filter(isMeant).map(({ name }) => name);
  const told = (label: string, who: readonly string[]): string[] =>
    who.length === 0 ? [] : [`${label}: ${listed(who)}.`];
  return [
    ...told(
      'Down or cut off',
      names(({ running, island }) => !running && !islands.has(island)),
    ),
    ...[...islands].flatMap((number) =>
      told(
        'Lost together, and perhaps working as an island',
        names(({ island }) => island === number),
      ),
    ),
    ...told(
      'Draining',
      names((broker) => broker.running && broker.being_drained),
    ),
  ];
}

export function Verdict({
  topology,
  health,
}: {
  topology: TopologyView;
  health: Health | undefined;
}): JSX.Element {
  const total = topology.brokers.length;
  const lost = topology.brokers.filter(({ running }) => !running).length;
  const reasons = (health?.reasons ?? []).map(({ detail }) => sentence(detail));
  const findings = [...findingsIn(topology), ...reasons];
  const tone = lost > 0 ? 'bad' : findings.length > 0 ? 'warn' : 'good';
  const allRun =
    total === 1
      ? 'The broker is running'
      : total === 2
        ? 'Both brokers are running'
        : `All ${count(total)} brokers are running`;
  return (
    <div class={`verdict ${tone}`} role="status">
      <Icon name={tone} />
      <div>
        <h1>
          {lost === 0
            ? allRun
            : `${count(lost)} of ${count(total)} brokers ${lost === 1 ? 'is' : 'are'} unreachable`}
        </h1>
        <p class="quiet">{findings.length === 0 ? 'Nothing needs your attention.' : findings.join(' ')}</p>
      </div>
    </div>
  );
}
