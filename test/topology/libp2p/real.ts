import { onTestFinished } from 'vitest';
import { realClock, realRandom, silentLog } from '../../../runtime/index.ts';
import { parseAddress } from '../../../topology/address.ts';
import { newIdentity, startLibp2pTransport } from '../../../topology/index.ts';

/** A libp2p transport on loopback, stopped when the test ends. */
export async function realTransport({ listen = ['127.0.0.1:0'], identity } = {}) {
  const runtime = { clock: realClock, random: realRandom, log: silentLog };
  const options = { runtime, identity: identity ?? (await newIdentity()) };
  const transport = await startLibp2pTransport(options);
  onTestFinished(() => transport.stop());
  for (const address of listen) await transport.listen(parseAddress(address));
  return transport;
}
