/** How `oigy join` redeems an invitation at a broker's link port, and `oigy doctor` checks its key and version. */
import { DecodeError, type Runtime } from '../../runtime/index.ts';
import { agreedVersion, LinkChannel, NONCE_BYTES, Proofs, VERSIONS, type Versions } from '../link/index.ts';
import { invitationProof, isSameProof, KEY_BYTES, type Keyring, keysFor } from '../keys/index.ts';
import type { BrokerId } from '../mesh.ts';
import type { Transport } from '../transport.ts';
import type { LinkFrame, Rejection } from '../wire.ts';

export interface Contact {
  readonly runtime: Runtime;
  readonly transport: Transport;
  readonly address: string;
  readonly patienceMs: number;
}

/** Sends the first frames, and returns the handler of the peer's frames. A result from that ends the connection. */
type Script<Result> = (
  peer: BrokerId,
  send: (frame: LinkFrame) => void,
) => (frame: LinkFrame) => Result | undefined;

function converse<Result>(
  { runtime, transport, address, patienceMs }: Contact,
  script: Script<Result>,
): Promise<Result> {
  return new Promise((resolve, reject) => {
    let channel: LinkChannel | undefined;
    const end = (): void => {
      timer.cancel();
      dial.cancel();
      channel?.close();
    };
    const fail = (error: Error): void => {
      end();
      reject(error);
    };
    const timer = runtime.clock.after(patienceMs, () => fail(new Error(`silent for ${patienceMs / 1000} s`)));
    const dial = transport.dial(address, (connection) => {
      if (connection instanceof Error) return fail(connection);
      channel = new LinkChannel(connection, {
        onFrame(frame) {
          const result = onFrame(frame);
          if (result === undefined) return;
          end();
          resolve(result);
        },
        onClose: (malformed) => fail(malformed ?? new Error('it closed the connection')),
      });
      channel.trust();
      const onFrame = script(connection.peer, (frame) => channel?.send(frame));
    });
  });
}

export interface Admission {
  readonly key: Buffer;
  readonly terms: Buffer;
}

/** Trades an invitation for the federation key. An `impostor` is a peer that answered without knowing it. */
export function requestJoin(at: Contact, secret: Buffer): Promise<Admission | Rejection | 'impostor'> {
  const self = at.transport.id;
  return converse(at, (peer, send) => {
    send({ type: 'knock', mac: invitationProof(secret, 'knock', self, peer) });
    return (frame) => {
      if (frame.type === 'reject') return frame.reason;
      if (frame.type !== 'admit') return undefined;
      if (!isSameProof(frame.mac, invitationProof(secret, 'admit', self, peer))) return 'impostor';
      if (frame.key.length !== KEY_BYTES) throw new DecodeError('a key has the wrong length');
      return { key: Buffer.from(frame.key), terms: Buffer.from(frame.terms) };
    };
  });
}

export type Examination = { readonly peer: BrokerId } & (
  | { readonly outcome: 'no-key' | 'wrong-key' }
  | { readonly outcome: 'linkable'; readonly version: number }
  | { readonly outcome: 'version'; readonly ours: Versions; readonly theirs: Versions }
);

/** Runs a handshake up to the peer's hello. Sending a hello too would look like a clone of the running broker. */
export function examine(at: Contact, ring: Keyring | undefined): Promise<Examination> {
  return converse<Examination>(at, (peer, send) => {
    const nonce = at.runtime.random.bytes(NONCE_BYTES);
    let proofs: Proofs | undefined;
    send({ type: 'challenge', nonce });
    return (frame) => {
      if (ring === undefined) return { peer, outcome: 'no-key' };
      if (frame.type === 'challenge') {
        proofs = new Proofs(
          keysFor(ring, peer),
          { id: at.transport.id, nonce },
          { id: peer, nonce: frame.nonce },
        );
        send({ type: 'proof', macs: proofs.own() });
      }
      if (frame.type === 'proof' && proofs?.provedBy(frame.macs) === undefined)
        return { peer, outcome: 'wrong-key' };
      if (frame.type !== 'hello') return undefined;
      const theirs = { oldestVersion: frame.oldestVersion, newestVersion: frame.newestVersion };
      const version = agreedVersion(VERSIONS, theirs);
      return version === undefined
        ? { peer, outcome: 'version', ours: VERSIONS, theirs }
        : { peer, outcome: 'linkable', version };
    };
  });
}
