import { useEffect, useState } from 'preact/hooks';
import type { TopologyView } from '../../shapes.ts';
import { call } from '../api.ts';
import type { Recovery } from '../rows.ts';

export interface AgedRecovery extends Recovery {
  readonly ageMs: number;
}

/** Fetches the recoveries that the topology lists. Records never change, so only a new id causes a request. */
export function useRecoveries(topology: TopologyView | undefined): AgedRecovery[] {
  const [records, setRecords] = useState<ReadonlyMap<string, Recovery>>(new Map());
  const [attempt, setAttempt] = useState(0);
  const listed = topology?.recoveries ?? [];
  const missing = listed
    .filter(({ id }) => !records.has(id))
    .map(({ id }) => id)
    .join();
  useEffect(() => {
    if (missing === '') return undefined;
    let timer: number | undefined;
    let isOver = false;
    void call<Recovery[]>('GET', 'recoveries')
      .then((all) => setRecords(new Map(all.map((record) => [record.id, record]))))
      .catch(() => undefined)
      .then(() => {
        if (!isOver) timer = setTimeout(() => setAttempt(attempt + 1), 2000);
      });
    return () => {
      isOver = true;
      clearTimeout(timer);
    };
  }, [missing, attempt]);
  return listed.flatMap(({ id, age_ms: ageMs }) => {
    const record = records.get(id);
    return record === undefined ? [] : [{ ...record, ageMs }];
  });
}
