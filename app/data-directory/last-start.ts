/** Records a broker's members and some of its settings in the store's metadata, where a restore reads them back. */
import type { Store } from '../../broker/index.ts';
import { silentLog } from '../../runtime/index.ts';
import { idOf, type PeerStore, loadMembers } from '../../topology/index.ts';
import type { Settings } from '../settings/index.ts';

const MEMBERS_KEY = 'topology';
const RECOVERY_KEY = 'recovery-settings';

export type LastStart = Partial<
  Pick<Settings, 'name' | 'subnet' | 'mobile' | 'zone' | 'landmark' | 'recovery' | 'proposers'>
>;

/** The place in the store where the topology keeps its list of members. */
export function memoryIn({ meta }: Store): PeerStore {
  return { load: () => meta.get(MEMBERS_KEY), save: (bytes) => meta.putNow(MEMBERS_KEY, bytes) };
}

/** Records the settings for recovery. The others that a restore needs are in the broker's entry among the members. */
export function recordStart({ meta }: Store, { recovery, proposers, mobile }: Settings): void {
  meta.put(RECOVERY_KEY, Buffer.from(JSON.stringify({ recovery, proposers, ...(mobile && { mobile }) })));
}

export async function settingsOfLastStart(store: Store, identity: Buffer | undefined): Promise<LastStart> {
  const id = identity && (await idOf(identity).catch(() => undefined));
  const self = loadMembers(memoryIn(store), silentLog).find(({ member }) => member.id === id)?.member;
  return {
    ...(self && { name: self.name, subnet: self.subnet, zone: self.zone, landmark: self.landmark }),
    ...(JSON.parse(store.meta.get(RECOVERY_KEY)?.toString() ?? '{}') as LastStart),
  };
}
