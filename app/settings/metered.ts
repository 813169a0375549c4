import { BadValue } from '../../runtime/units/index.ts';
import { formatAddress, parseLinkAddress } from './address.ts';
import { type Settings, USUAL_PORTS } from './settings.ts';

function asAddress(item: string): string | undefined {
  try {
    return formatAddress(parseLinkAddress(item, USUAL_PORTS.listen));
  } catch (error) {
    if (error instanceof BadValue) return undefined;
    throw error;
  }
}

/**
 * The setting `metered` as the topology takes it. An item that means an address of `join`, such as its host alone, is
 * also given as `join` spells it. It stays as it is too, since a site may have the name of a host.
 */
export function meteredOf({ metered, join }: Settings): true | readonly string[] {
  if (typeof metered === 'boolean') return metered || [];
  const meant = new Set(metered.map(asAddress));
  return [...new Set([...metered, ...join.map(formatAddress).filter((address) => meant.has(address))])];
}
