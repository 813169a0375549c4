/** Works out what is wrong with a broker, for the map, the broker's card and the verdict. */
import type { BrokerRow } from '../../shapes.ts';
import type { NodeRow } from '../rows.ts';

/** Each broker's report on itself, by its id. */
export type Reports = ReadonlyMap<string, NodeRow>;

export type Trouble = 'unreachable' | 'site cut off' | 'low on disk' | 'low on memory' | 'draining';

/** Lists a broker's troubles, the worst first. Being away, as a mobile broker is expected to be, is none. */
export function troublesOf(broker: BrokerRow, reports: Reports): Trouble[] {
  if (broker.absence === 'away') return [];
  if (!broker.running) return [broker.absence === 'cut_off' ? 'site cut off' : 'unreachable'];
  const report = reports.get(broker.id);
  const troubles = [
    report?.disk_free_alarm && 'low on disk',
    report?.mem_alarm && 'low on memory',
    broker.being_drained && 'draining',
  ] as const;
  return troubles.filter((trouble) => typeof trouble === 'string');
}
