import { isIP } from 'node:net';
import { certifiedHost, LOOPBACK, type Settings } from '../settings/index.ts';
import type { Host } from '../network/index.ts';

/** The certificate goes to every client, in every handshake. */
const MOST_HOSTS = 200;

/** A name as it is, without its domain, and as mDNS has it. */
function formsOf(name: string): string[] {
  const short = name.replace(/\..*/, '');
  return isIP(name) === 0 ? [name, short, `${short}.local`] : [name];
}

/** The names and addresses under which clients may dial this broker. A broker's name that could be no host's is left out. */
export function hostsOf(settings: Settings, host: Host): string[] {
  const { amqps, https, listen, advertise } = settings;
  const all = [
    ...['localhost', LOOPBACK, '::1'],
    ...settings['tls-names'],
    ...[amqps ?? [], https ?? [], listen, advertise].flat().map((address) => address.host),
    ...[settings.name, host.name].filter((name) => !name.includes('*')).flatMap(formsOf),
    ...host.addresses.map(({ address }) => address),
  ];
  return [...new Set(all.flatMap((each) => certifiedHost(each) ?? []))].slice(0, MOST_HOSTS).sort();
}
