import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { type BindingDefinition, decodeTable } from '../../../broker/index.ts';
import { argumentsFromJson, argumentsToJson, tableToJson, textField } from '../json/index.ts';
import { listed } from './listing.ts';
import type { Parts } from './parts.ts';
import { byFields, type Call, DONE, found, ok, type Route } from '../route.ts';
import { asClient, checkVhost, exchangeNamed } from './scope.ts';

type Ends = Pick<BindingDefinition, 'vhost' | 'source' | 'destinationKind' | 'destination'>;
type Filter = Partial<Ends>;

/** Tells the bindings between two ends apart in a path: the routing key, and a digest of any arguments. */
function propertiesKey({ routingKey, arguments: table }: BindingDefinition): string {
  const key = encodeURIComponent(routingKey).replaceAll('~', '%7E');
  if (table.length === 0) return key === '' ? '~' : key;
  return `${key}~${createHash('sha256').update(table).digest('base64url').slice(0, 12)}`;
}

export function bindingEntry(binding: BindingDefinition): object {
  return {
    source: binding.source,
    vhost: binding.vhost,
    destination: binding.destination,
    destination_type: binding.destinationKind,
    routing_key: binding.routingKey,
    arguments: argumentsToJson(binding.arguments),
  };
}

function bindingRow(binding: BindingDefinition): object {
  return { ...bindingEntry(binding), properties_key: propertiesKey(binding) };
}

function matching(parts: Parts, { user }: Call, filter: Filter): BindingDefinition[] {
  if (filter.vhost !== undefined) checkVhost(parts, user, filter.vhost);
  const wanted = Object.entries(filter) as [keyof Ends, string][];
  return parts.core.management
    .bindings(user)
    .filter((binding) => wanted.every(([field, value]) => binding[field] === value))
    .sort(byFields('vhost', 'source', 'destination', 'routingKey'));
}

function listRoute(parts: Parts, path: string, filterOf: (...segments: string[]) => Filter): Route {
  const handle: Route['handle'] = (call, ...segments) =>
    listed(call.query, {
      items: matching(parts, call, filterOf(...segments)),
      nameOf: ({ source }) => source,
      rowsOf: (items) => items.map(bindingRow),
    });
  return { method: 'GET', path, forAll: true, handle };
}

function routesBetween(parts: Parts, destinationKind: Ends['destinationKind']): Route[] {
  const path = `/api/bindings/*/e/*/${destinationKind[0]}/*`;
  const endsOf = (vhost: string, source: string, destination: string): Ends => ({
    vhost,
    source: exchangeNamed(source),
    destinationKind,
    destination: destinationKind === 'exchange' ? exchangeNamed(destination) : destination,
  });
  const one = (call: Call, ends: Ends, key: string): BindingDefinition =>
    found(
      matching(parts, call, ends).find((binding) => propertiesKey(binding) === key),
      'such binding',
    );
  const bind: Route['handle'] = async (call, vhost, source, destination) => {
    const routingKey = textField(call.body, 'routing_key') ?? '';
    const table = argumentsFromJson(call.body.arguments ?? {});
    const binding = { ...endsOf(vhost, source, destination), routingKey, arguments: table };
    await asClient(parts, call.user, vhost, (client) => client.bind(binding));
    // Clients read the new binding's key from here.
    const made = matching(parts, call, endsOf(vhost, source, destination)).find(
      (each) =>
        each.routingKey === routingKey &&
        isDeepStrictEqual(argumentsToJson(each.arguments), tableToJson(table)),
    );
    const place = made && [destination, propertiesKey(made)].map(encodeURIComponent).join('/');
    const headers: Record<string, string> = place === undefined ? {} : { location: place };
    return { status: 201, headers };
  };
  const show: Route['handle'] = (call, vhost, source, destination, key) =>
    ok(bindingRow(one(call, endsOf(vhost, source, destination), key)));
  const unbind: Route['handle'] = async (call, vhost, source, destination, key) => {
    const binding = one(call, endsOf(vhost, source, destination), key);
    await asClient(parts, call.user, vhost, (client) =>
      client.unbind({ ...binding, arguments: decodeTable(binding.arguments) }),
    );
    return DONE;
  };
  return [
    listRoute(parts, path, endsOf),
    { method: 'POST', path, forAll: true, handle: bind },
    { method: 'GET', path: `${path}/*`, forAll: true, handle: show },
    { method: 'DELETE', path: `${path}/*`, forAll: true, handle: unbind },
  ];
}

export function bindingRoutes(parts: Parts): Route[] {
  return [
    listRoute(parts, '/api/bindings', () => ({})),
    listRoute(parts, '/api/bindings/*', (vhost) => ({ vhost })),
    listRoute(parts, '/api/queues/*/*/bindings', (vhost, destination) => ({
      vhost,
      destination,
      destinationKind: 'queue',
    })),
    listRoute(parts, '/api/exchanges/*/*/bindings/source', (vhost, name) => ({
      vhost,
      source: exchangeNamed(name),
    })),
    listRoute(parts, '/api/exchanges/*/*/bindings/destination', (vhost, destination) => ({
      vhost,
      destination,
      destinationKind: 'exchange',
    })),
    ...routesBetween(parts, 'queue'),
    ...routesBetween(parts, 'exchange'),
  ];
}
