/** Checks that no two of a broker's listeners are set to the same port. */
import { isIPv6 } from 'node:net';
import { SetupError } from '../../runtime/index.ts';
import { type Address, formatAddress, LOOPBACK } from './address.ts';

const LISTENERS = ['amqp', 'http', 'amqps', 'https', 'listen'] as const;
type Listener = (typeof LISTENERS)[number];

function covers({ host }: Address, other: Address): boolean {
  const plain = (each: string): string => (each === 'localhost' ? LOOPBACK : each);
  return plain(host) === plain(other.host) || host === '::' || (host === '0.0.0.0' && !isIPv6(other.host));
}

const overlap = (a: Address, b: Address): boolean => a.port === b.port && (covers(a, b) || covers(b, a));

/** Names both settings in its error. Without this check, the second listener would blame another program. */
export function refuseSharedPorts(
  settings: Readonly<Record<Listener, Address | readonly Address[] | undefined>>,
  sourceOf: (name: Listener) => string | undefined,
): void {
  const all = LISTENERS.flatMap((name) =>
    [settings[name] ?? []]
      .flat()
      .filter(({ port }) => port !== 0)
      .map((address) => ({
        address,
        told: `${sourceOf(name) ?? `the default ${name}`} ${formatAddress(address)}`,
      })),
  );
  for (const [index, { address, told }] of all.entries()) {
    const rival = all.slice(0, index).find((each) => overlap(each.address, address));
    if (rival !== undefined)
      throw new SetupError(`${rival.told} and ${told} are the same port: give each its own`);
  }
}
