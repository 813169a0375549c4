/** The transport of real brokers: Noise and yamux, over TCP or WebSockets. libp2p is loaded on first use. */
import type { Mdns } from './mdns.ts';
import type { BoundTransport, Libp2pOptions } from './options.ts';

export type { Attachment } from './mdns.ts';
export type { BoundTransport } from './options.ts';

/** Node 20 lacks this, and without it libp2p starts but fails every handshake. */
function providePromiseWithResolvers(): void {
  if ('withResolvers' in Promise) return;
  const withResolvers = (): object => {
    const settlers = {};
    const promise = new Promise((resolve, reject) => Object.assign(settlers, { resolve, reject }));
    return { promise, ...settlers };
  };
  Object.defineProperty(Promise, 'withResolvers', {
    value: withResolvers,
    writable: true,
    configurable: true,
  });
}

/** A new private key, to be kept in the data directory. */
export async function newIdentity(): Promise<Buffer> {
  const { generateKeyPair, privateKeyToProtobuf } = await import('@libp2p/crypto/keys');
  return Buffer.from(privateKeyToProtobuf(await generateKeyPair('Ed25519')));
}

/** The id of the broker that has this identity. Rejects if it is damaged. */
export async function idOf(identity: Buffer): Promise<string> {
  const { privateKeyFromProtobuf } = await import('@libp2p/crypto/keys');
  return privateKeyFromProtobuf(identity).publicKey.toString();
}

/** Throws a `SetupError` if the identity is damaged. */
export async function startLibp2pTransport(options: Libp2pOptions): Promise<BoundTransport> {
  providePromiseWithResolvers();
  const { Libp2pTransport } = await import('./transport.ts');
  return Libp2pTransport.start(options);
}

export async function loadMdns(): Promise<typeof Mdns> {
  return (await import('./mdns.ts')).Mdns;
}
