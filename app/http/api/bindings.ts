/** The routes that list, add and remove bindings. */
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { type BindingDefinition, decodeTable } from '../../../broker/index.ts';
import { argumentsFromJson, argumentsToJson, tableToJson } from '../json/index.ts';
import {
  byFields,
  type Call,
  DONE,
  found,
  type Handler,
  ok,
  type Reply,
  type Route,
  type RouteTable,
  routesFor,
} from '../route.ts';
import { listed } from './listing.ts';
import { bodies, type Parts } from './parts.ts';
import { asClient, checkVhost, exchangeNamed } from './scope.ts';

type Ends = Pick<BindingDefinition, 'vhost' | 'source' | 'destinationKind' | 'destination'>;
type Filter = Partial<Ends>;

/** Identifies one of the bindings between two ends in a path: its routing key, and a digest of any arguments. */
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

function list(parts: Parts, call: Call, filter: Filter): Promise<Reply> {
  const items = matching(parts, call, filter);
  return listed(call.query, {
    items,
    nameOf: ({ source }) => source,
    rowsOf: (some) => some.map(bindingRow),
  });
}

/** The routes for the bindings from one exchange to one queue, or to one exchange. */
function routesBetween(parts: Parts, destinationKind: Ends['destinationKind']): RouteTable {
  const path = `/api/bindings/*/e/*/${destinationKind[0]}/*` as const;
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
  const bind: Handler = async (call, vhost, source, destination) => {
    const routingKey = (await bodies()).textField(call.body, 'routing_key') ?? '';
    const table = argumentsFromJson(call.body.arguments ?? {});
    const binding = { ...endsOf(vhost, source, destination), routingKey, arguments: table };
    await asClient(parts, call.user, vhost, (client) => client.bind(binding));
    // RabbitMQ's clients read the new binding's key from the `location` header.
    const made = matching(parts, call, endsOf(vhost, source, destination)).find(
      (each) =>
        each.routingKey === routingKey &&
        isDeepStrictEqual(argumentsToJson(each.arguments), tableToJson(table)),
    );
    const place = made && [destination, propertiesKey(made)].map(encodeURIComponent).join('/');
    const headers: Record<string, string> = place === undefined ? {} : { location: place };
    return { status: 201, headers };
  };
  const show: Handler = (call, vhost, source, destination, key) =>
    ok(bindingRow(one(call, endsOf(vhost, source, destination), key)));
  const unbind: Handler = async (call, vhost, source, destination, key) => {
    const binding = one(call, endsOf(vhost, source, destination), key);
    await asClient(parts, call.user, vhost, (client) =>
      client.unbind({ ...binding, arguments: decodeTable(binding.arguments) }),
    );
    return DONE;
  };
  const between: Handler = (call, vhost, source, destination) =>
    list(parts, call, endsOf(vhost, source, destination));
  return {
    [`GET ${path}`]: between,
    [`POST ${path}`]: bind,
    [`GET ${path}/*`]: show,
    [`DELETE ${path}/*`]: unbind,
  };
}

export function bindingRoutes(parts: Parts): Route[] {
  return routesFor('all', {
    'GET /api/bindings': (call) => list(parts, call, {}),
    'GET /api/bindings/*': (call, vhost) => list(parts, call, { vhost }),
    'GET /api/queues/*/*/bindings': (call, vhost, destination) =>
      list(parts, call, { vhost, destination, destinationKind: 'queue' }),
    'GET /api/exchanges/*/*/bindings/source': (call, vhost, name) =>
      list(parts, call, { vhost, source: exchangeNamed(name) }),
    'GET /api/exchanges/*/*/bindings/destination': (call, vhost, destination) =>
      list(parts, call, { vhost, destination, destinationKind: 'exchange' }),
    ...routesBetween(parts, 'queue'),
    ...routesBetween(parts, 'exchange'),
  });
}
