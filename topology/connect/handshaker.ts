import type { JoinAddresses } from './join-addresses.ts';
import { type Established, type Failure, type HandshakeHost, LinkHandshake } from '../link/index.ts';
import type { BrokerId } from '../mesh.ts';
import { type Connection, OwnIdentityError } from '../transport.ts';

const MAX_INCOMING_HANDSHAKES = 512;
const MAX_WARNED_PEERS = 256;

const CLONE_REMEDY = 'Give the copy an empty data directory';
const WARNINGS = {
  'wrong-key':
    'no link: the two brokers have no federation key in common. Invite one with oigy invite, or set the same OIGY_KEY on both',
  version: 'no link: the two brokers have no link protocol version in common. Upgrade the older one',
  'peer-is-clone': `no link: that broker has the identity of another that is running. ${CLONE_REMEDY}`,
  'self-is-clone': `no link: another running broker has this broker's identity. ${CLONE_REMEDY}`,
  'own-identity':
    'no link: that address leads to this broker itself, which is harmless, or to a copy of it, which needs an empty data directory',
};
type Warning = keyof typeof WARNINGS;

/** Runs the handshake on each dialled or accepted connection, and warns once about each peer that can't be linked. */
export class Handshaker {
  private readonly handshakes = new Set<LinkHandshake>();
  private readonly warned = new Map<BrokerId, Warning>();

  constructor(
    private readonly host: HandshakeHost,
    private readonly joins: JoinAddresses,
    private readonly onEstablished: (established: Established, dialled: string | undefined) => void,
  ) {}

  accept(connection: Connection): void {
    // At the limit the oldest handshake is dropped, so that silent connections can't keep members out.
    const [oldest] = this.handshakes;
    if (this.handshakes.size >= MAX_INCOMING_HANDSHAKES) oldest?.onClose();
    this.run(connection);
  }

  /** `address` is given if this broker dialled. `done` is told whether the handshake was refused. */
  run(connection: Connection, address?: string, spare = false, done?: (refused: boolean) => void): void {
    const { peer } = connection;
    const handshake = new LinkHandshake(this.host, connection, spare, (result: Established | Failure) => {
      this.handshakes.delete(handshake);
      const isMember = typeof result !== 'string' || result === 'duplicate';
      if (isMember && address !== undefined) this.joins.onAnswer(address, peer);
      else if (address !== undefined) this.joins.onFailure(address, result !== 'closed');
      done?.(typeof result === 'string' && result !== 'closed');
      if (typeof result !== 'string') {
        this.warned.delete(peer);
        this.onEstablished(result, address);
      } else if (result !== 'closed' && result !== 'duplicate') this.warnOnce(result, peer, address);
    });
    this.handshakes.add(handshake);
  }

  onDialError(address: string, error: Error): void {
    this.joins.onFailure(address, error instanceof OwnIdentityError);
    if (error instanceof OwnIdentityError) this.warnOnce('own-identity', this.host.id, address);
    else this.host.runtime.log.debug({ address, cause: error.message }, 'a dial failed');
  }

  warnOnce(warning: Warning, peer: BrokerId, address?: string): void {
    if (this.warned.get(peer) === warning) return;
    const [oldest] = this.warned.keys();
    if (this.warned.size >= MAX_WARNED_PEERS) this.warned.delete(oldest as BrokerId);
    this.warned.set(peer, warning);
    this.host.runtime.log.warn({ peer, address }, WARNINGS[warning]);
  }

  stop(): void {
    for (const handshake of this.handshakes) handshake.cancel();
    this.handshakes.clear();
  }
}
