import { messageOf, type Runtime, sleep } from '../../runtime/index.ts';
import type { BrokerId, KeyedTopology, Member } from '../../topology/index.ts';
import type { AuthorityReplica } from '../authority/index.ts';
import { saveKeyring } from '../data-directory/index.ts';
import type { KeyAdmin } from '../http/api/index.ts';
import type { Settings } from '../settings/index.ts';
import { encodeTerms, formatToken } from '../setup/index.ts';

/** The time for the mesh to replace routes that led through a broker that was shut out. */
const REROUTING_MS = 500;
/** A busy broker may leave some probes unanswered. */
const MOST_PROBES = 10;

/** Carries out invitations and key rotations for the HTTP API, and saves the keyring whenever it changes. */
export class RunningKeyAdmin implements KeyAdmin {
  private saving: Promise<void> = Promise.resolve();

  constructor(
    private readonly topology: KeyedTopology,
    private readonly settings: Settings,
    private readonly runtime: Runtime,
    private readonly authority: AuthorityReplica,
  ) {
    topology.keys.changed.on(() => {
      this.saving = this.saved().then(() => saveKeyring(settings.data, topology.keys.ring));
      this.saving.catch((error: unknown) =>
        runtime.log.error({ cause: messageOf(error) }, "the federation key can't be saved"),
      );
    });
  }

  get key(): Buffer {
    return this.topology.keys.ring[0].key;
  }

  /** Resolves once no write is under way. */
  saved(): Promise<void> {
    return this.saving.catch(() => {});
  }

  known(): readonly Member[] {
    return this.topology.keys.known();
  }

  invite(validMs: number): string {
    const { topology } = this;
    const { recovery, proposers, subnet } = this.settings;
    const secret = topology.keys.invite(validMs, (newcomer) => {
      const names = topology.members().flatMap(({ id, name }) => (id === newcomer ? [] : [name]));
      const inviter = topology.self.name;
      return encodeTerms({ inviter, recovery, proposers, subnet, names, authority: this.authority.get() });
    });
    return formatToken({ secret, addresses: topology.self.addresses });
  }

  async rotate(shutOut: readonly BrokerId[]): Promise<{ told: Member[]; away: Member[] }> {
    this.topology.keys.rotate(shutOut);
    const staying = this.topology.members().filter(({ id }) => !shutOut.includes(id));
    const [answers] = await Promise.all([
      Promise.all(staying.map(({ id }) => this.hasRing(id))),
      this.saving,
      this.authority.settled(),
    ]);
    return {
      told: staying.filter((_, index) => answers[index]),
      away: staying.filter((_, index) => !answers[index]),
    };
  }

  /** Whether a broker has the new keyring. On every link a probe travels behind the ring, so an answer proves it. */
  private async hasRing(id: BrokerId): Promise<boolean> {
    const { topology, runtime } = this;
    if (id === topology.self.id) return true;
    for (let probes = 1; (await topology.probe(id)) === undefined; probes++) {
      if (probes === MOST_PROBES) return false;
      await sleep(runtime.clock, REROUTING_MS);
      if (!topology.reachable(id)) return false;
    }
    return true;
  }
}
