import type { Runtime } from '../../runtime/index.ts';
import type { DiallerOwner } from './dialler.ts';
import { type Failure, type Greeted, Handshake, type Host } from '../link/handshake.ts';
import type { BrokerId } from '../mesh.ts';
import { type Connection, OwnIdentityError } from '../transport.ts';

const MAX_INCOMING_HANDSHAKES = 512;
const MAX_COMPLAINTS = 256;

const CLONE_REMEDY = 'Give the copy an empty data directory';
const COMPLAINTS = {
  'wrong-key':
    'no link: the two brokers have no federation key in common. Invite one with oigy invite, or set the same OIGY_KEY on both',
  version: 'no link: the two brokers have no link protocol version in common. Upgrade the older one',
  'peer-is-clone': `no link: that broker has the identity of another that is running. ${CLONE_REMEDY}`,
  'self-is-clone': `no link: another running broker has this broker's identity. ${CLONE_REMEDY}`,
  'own-identity':
    'no link: that address leads to this broker itself, which is harmless, or to a copy of it, which needs an empty data directory',
};
type Complaint = keyof typeof COMPLAINTS;

export interface GateOwner {
  /** A dial reached a member of the federation. */
  onAnswer(address: string, peer: BrokerId): void;
  /** `wasRefused`: a broker is there, and the log says why it gives no link. */
  onFailure(address: string, wasRefused: boolean): void;
  onGreeted(greeted: Greeted, dialled: string | undefined): void;
}

/** Runs the handshakes, and tells the operator once about each peer that can't be linked. */
export class Gate implements DiallerOwner {
  private readonly runtime: Runtime;
  private readonly handshakes = new Set<Handshake>();
  private readonly complained = new Map<BrokerId, Complaint>();

  constructor(
    private readonly host: Host,
    private readonly owner: GateOwner,
  ) {
    this.runtime = host.runtime;
  }

  accept(connection: Connection): void {
    // The oldest goes, so that strangers who say nothing can't keep members out.
    const [oldest] = this.handshakes;
    if (this.handshakes.size >= MAX_INCOMING_HANDSHAKES) oldest?.onClose();
    this.onConnection(undefined, connection, false, () => {});
  }

  onConnection(
    address: string | undefined,
    connection: Connection,
    spare: boolean,
    done: (refused: boolean) => void,
  ): void {
    const { peer } = connection;
    const handshake = new Handshake(this.host, connection, spare, (result: Greeted | Failure) => {
      this.handshakes.delete(handshake);
      const isMember = typeof result !== 'string' || result === 'duplicate';
      if (isMember && address !== undefined) this.owner.onAnswer(address, peer);
      else if (address !== undefined) this.owner.onFailure(address, result !== 'closed');
      done(typeof result === 'string' && result !== 'closed');
      if (typeof result !== 'string') {
        this.complained.delete(peer);
        this.owner.onGreeted(result, address);
      } else if (result !== 'closed' && result !== 'duplicate') this.complain(result, peer, address);
    });
    this.handshakes.add(handshake);
  }

  onDialError(address: string, error: Error): void {
    this.owner.onFailure(address, error instanceof OwnIdentityError);
    if (error instanceof OwnIdentityError) this.complain('own-identity', this.host.id, address);
    else this.runtime.log.debug({ address, cause: error.message }, 'a dial failed');
  }

  complain(complaint: Complaint, peer: BrokerId, address?: string): void {
    if (this.complained.get(peer) === complaint) return;
    const [oldest] = this.complained.keys();
    if (this.complained.size >= MAX_COMPLAINTS) this.complained.delete(oldest as BrokerId);
    this.complained.set(peer, complaint);
    this.runtime.log.warn({ peer, address }, COMPLAINTS[complaint]);
  }

  stop(): void {
    for (const handshake of this.handshakes) handshake.cancel();
    this.handshakes.clear();
  }
}
