/** Loads Noise at the first handshake. With its WebAssembly it takes 2 MB, which a lone broker has no use for. */
import type { NoiseComponents } from '@chainsafe/libp2p-noise';
import type { ConnectionEncrypter } from '@libp2p/interface';

export function lazyNoise(components: NoiseComponents): ConnectionEncrypter {
  let encrypter: ConnectionEncrypter | undefined;
  const loaded = async (): Promise<ConnectionEncrypter> => {
    const { noise } = await import('@chainsafe/libp2p-noise');
    return (encrypter ??= noise()(components));
  };
  return {
    protocol: '/noise',
    secureInbound: async (connection, options) => (await loaded()).secureInbound(connection, options),
    secureOutbound: async (connection, options) => (await loaded()).secureOutbound(connection, options),
  };
}
