/**
 * The management requests for bindings. A binding's path is `/bindings/src=X;dstq=Q;key=K;args=HASH`, with `dste` in
 * place of `dstq` if it leads to an exchange.
 */
import { createHash } from 'node:crypto';
import { encodeTable, type Table } from '../../../codec/amqp091/index.ts';
import { type Value, values } from '../../../codec/amqp10/index.ts';
import { decodeSegment, encodeSegment } from '../../../codec/convert/index.ts';
import type { BindingDeclaration, Client } from '../../../core/index.ts';
import { RequestBody } from './body.ts';
import { argumentsValue, NO_CONTENT, RequestError, type Response, record } from './response.ts';

const { string } = values;

/** What a request's body and a path call the parameters of `endsOf`. */
const BODY_KEYS = ['source', 'destination_queue', 'destination_exchange', 'binding_key'] as const;
const PATH_KEYS = ['src', 'dstq', 'dste', 'key'];

type Ends = Omit<BindingDeclaration, 'arguments'>;

export async function bind(client: Client, value: Value | undefined): Promise<Response> {
  const body = new RequestBody(value, [...BODY_KEYS, 'arguments']);
  const ends = endsOf(...BODY_KEYS.map((key) => body.text(key)));
  await client.bind({ ...ends, arguments: body.table('arguments') });
  return NO_CONTENT;
}

export function listBindings(client: Client, query: URLSearchParams): Response {
  const ends = endsOf(...PATH_KEYS.map((key) => query.get(key) ?? undefined));
  return { status: 200, body: { type: 'list', value: bindingsAt(client, ends).map(describe) } };
}

export async function unbind(client: Client, segment: string): Promise<Response> {
  const parts = new Map(
    segment.split(';', 4).map((part) => part.split('=', 2) as [string, string | undefined]),
  );
  const ends = endsOf(
    ...PATH_KEYS.map((key) => (parts.has(key) ? decodeSegment(parts.get(key) ?? '') : undefined)),
  );
  const hash = parts.get('args') ?? '';
  const table =
    hash === '' ? new Map() : bindingsAt(client, ends).find((at) => hashOf(at.arguments) === hash)?.arguments;
  if (table !== undefined) await client.unbind({ ...ends, arguments: table });
  return NO_CONTENT;
}

function endsOf(source?: string, queue?: string, exchange?: string, routingKey = ''): Ends {
  const destination = queue ?? exchange;
  if (source === undefined || destination === undefined) {
    throw new RequestError(400, 'a binding needs a source, and a queue or an exchange as its destination');
  }
  return { source, destinationKind: queue === undefined ? 'exchange' : 'queue', destination, routingKey };
}

function bindingsAt(client: Client, ends: Ends): BindingDeclaration[] {
  const keys = ['destinationKind', 'destination', 'routingKey'] as const;
  return client
    .bindingsFrom(ends.source)
    .filter((binding) => keys.every((key) => binding[key] === ends[key]));
}

function hashOf(table: Table): string {
  if (table.size === 0) return '';
  return createHash('sha256').update(encodeTable(table)).digest('base64url').slice(0, 22);
}

function describe(binding: BindingDeclaration): Value {
  const { source, destinationKind, destination, routingKey } = binding;
  const path = [
    `src=${encodeSegment(source)}`,
    `dst${destinationKind[0]}=${encodeSegment(destination)}`,
    `key=${encodeSegment(routingKey)}`,
    `args=${hashOf(binding.arguments)}`,
  ];
  return record({
    source: string(source),
    [`destination_${destinationKind}`]: string(destination),
    binding_key: string(routingKey),
    arguments: argumentsValue(binding.arguments),
    location: string(`/bindings/${path.join(';')}`),
  });
}
