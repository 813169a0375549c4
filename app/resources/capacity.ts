import type { Clock, Timer } from '../../runtime/index.ts';
import type { Topology } from '../../topology/index.ts';
import type { Settings } from '../settings/index.ts';
import type { ResourceAlarm } from './alarm.ts';

const LOOK_MS = 30_000;
/** The rest of the memory limit is for the broker itself and for best-effort traffic. */
const RESERVABLE_MEMORY = 0.5;

/**
 * Announces to the other brokers what this one has for reservations, and again whenever its free disk has halved or
 * doubled. Returns the function that stops that.
 */
export function announceCapacity(
  topology: Topology,
  alarm: ResourceAlarm,
  settings: Settings,
  clock: Clock,
): () => void {
  let timer: Timer | undefined;
  const look = (): void => {
    const { disk, memory } = alarm.readings;
    const diskBytes = Math.max(0, Math.floor(disk?.roomBytes ?? Number.MAX_SAFE_INTEGER));
    const toldBytes = topology.self.capacity?.diskBytes;
    if (toldBytes === undefined || diskBytes * 2 < toldBytes || diskBytes > toldBytes * 2) {
      topology.setCapacity({
        linkBytesPerSecond: settings['link-capacity'] ?? 0,
        peers: settings['peer-capacity'],
        messagesPerSecond: settings['message-budget'],
        memoryBytes: Math.floor((memory?.limitBytes ?? 0) * RESERVABLE_MEMORY),
        diskBytes,
      });
    }
    timer = clock.after(LOOK_MS, look);
  };
  look();
  return () => timer?.cancel();
}
