/** What a broker keeps in its store's meta of itself and the other members, and what a restore learns from that. */
import type { Store } from '../../broker/index.ts';
import { silentLog } from '../../runtime/index.ts';
import { idOf, type Memory, recall } from '../../topology/index.ts';
import type { Settings } from '../settings/index.ts';

const MEMBERS_KEY = 'topology';
const RECOVERY_KEY = 'recovery-settings';

export type LastStart = Partial<
  Pick<Settings, 'name' | 'subnet' | 'zone' | 'landmark' | 'recovery' | 'proposers'>
>;

export function memoryIn({ meta }: Store): Memory {
  return { load: () => meta.get(MEMBERS_KEY), save: (bytes) => meta.putNow(MEMBERS_KEY, bytes) };
}

/** The broker's other settings that a restore needs are in its own record among the members. */
export function recordStart({ meta }: Store, { recovery, proposers }: Settings): void {
  meta.put(RECOVERY_KEY, Buffer.from(JSON.stringify({ recovery, proposers })));
}

export async function settingsOfLastStart(store: Store, identity: Buffer | undefined): Promise<LastStart> {
  const id = identity && (await idOf(identity).catch(() => undefined));
  const self = recall(memoryIn(store), silentLog).find(({ member }) => member.id === id)?.member;
  return {
    ...(self && { name: self.name, subnet: self.subnet, zone: self.zone, landmark: self.landmark }),
    ...(JSON.parse(store.meta.get(RECOVERY_KEY)?.toString() ?? '{}') as LastStart),
  };
}
