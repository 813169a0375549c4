import type { BrokerRow } from '../../shapes.ts';
import type { Node } from '../rows.ts';

/** What each broker says of itself, by id. */
export type Reports = ReadonlyMap<string, Node>;

export type Trouble = 'unreachable' | 'low on disk' | 'low on memory' | 'draining';

/** The worst first. */
export function troublesOf(broker: BrokerRow, reports: Reports): Trouble[] {
  if (!broker.running) return ['unreachable'];
  const report = reports.get(broker.id);
  const troubles = [
    report?.disk_free_alarm && 'low on disk',
    report?.mem_alarm && 'low on memory',
    broker.being_drained && 'draining',
  ] as const;
  return troubles.filter((trouble) => typeof trouble === 'string');
}
