/** A broker's topology with mDNS and no join address. It prints its neighbour's name, and ends with its input. */
import { realClock, realRandom, silentLog } from '../../runtime/index.ts';
import { newIdentity, startLibp2pTransport, startTopology } from '../../topology/index.ts';
import { KEY, newMemory, profileOf } from '../topology/harness.ts';

const [name, host] = process.argv.slice(2);
const runtime = { clock: realClock, random: realRandom, log: silentLog };
const identity = await newIdentity();
const transport = await startLibp2pTransport({ runtime, identity, listen: [`${host}:0`], mdns: true });
const profile = profileOf(name, transport.addresses);
const topology = startTopology({ runtime, transport, profile, key: KEY, join: [], memory: newMemory() });
topology.found.on((id) => console.log(topology.member(id).name));
process.stdin.resume().on('end', () => void topology.stop());
