/** Chooses the host names and addresses that a broker's own certificate is issued for. */
import { isIP } from 'node:net';
import { certifiedHost, LOOPBACK, type Settings } from '../settings/index.ts';
import type { Host } from '../network/index.ts';

/** A limit on the certificate's size, as it is sent in every handshake. */
const MOST_HOSTS = 200;

/** A name as it is, without its domain, and as mDNS has it. */
function formsOf(name: string): string[] {
  const short = name.replace(/\..*/, '');
  return isIP(name) === 0 ? [name, short, `${short}.local`] : [name];
}

/** Lists how clients may dial this broker. The broker's name is left out if it isn't a valid host name. */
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
