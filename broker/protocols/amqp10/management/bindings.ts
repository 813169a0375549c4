/** A binding's path is `/bindings/src=X;dstq=Q;key=K;args=HASH`, with `dste` for an exchange. */
import { createHash } from 'node:crypto';
import { type Value, values } from '../../../codec/amqp10/index.ts';
import { decodeSegment, encodeSegment } from '../../../codec/convert/index.ts';
import type { BindingDeclaration, Client } from '../../../core/index.ts';
import { encodeTable, type Table } from '../../../codec/amqp091/index.ts';
import { Body } from './body.ts';
import { argumentsValue, NO_CONTENT, RequestError, type Response, record } from './response.ts';

const { string } = values;

type Ends = Omit<BindingDeclaration, 'arguments'>;

export async function bind(client: Client, value: Value | undefined): Promise<Response> {
  const body = new Body(value, [
    'source',
    'destination_queue',
    'destination_exchange',
    'binding_key',
    'arguments',
  ]);
  const ends = endsOf(
    body.text('source'),
    body.text('destination_queue'),
    body.text('destination_exchange'),
    body.text('binding_key'),
  );
  await client.bind({ ...ends, arguments: body.table('arguments') });
  return NO_CONTENT;
}

export function listBindings(client: Client, query: URLSearchParams): Response {
  const found = bindingsAt(
    client,
    endsIn((name) => query.get(name) ?? undefined),
  );
  return { status: 200, body: { type: 'list', value: found.map(describe) } };
}

export async function unbind(client: Client, segment: string): Promise<Response> {
  const parts = new Map(
    segment.split(';', 4).map((part) => part.split('=', 2) as [string, string | undefined]),
  );
  const ends = endsIn((name) => (parts.has(name) ? decodeSegment(parts.get(name) ?? '') : undefined));
  const hash = parts.get('args') ?? '';
  const table =
    hash === '' ? new Map() : bindingsAt(client, ends).find((at) => hashOf(at.arguments) === hash)?.arguments;
  if (table !== undefined) await client.unbind({ ...ends, arguments: table });
  return NO_CONTENT;
}

function endsIn(part: (name: string) => string | undefined): Ends {
  return endsOf(part('src'), part('dstq'), part('dste'), part('key'));
}

function endsOf(source?: string, queue?: string, exchange?: string, routingKey = ''): Ends {
  const destination = queue ?? exchange;
  if (source === undefined || destination === undefined) {
    throw new RequestError(400, 'a binding needs a source, and a queue or an exchange as its destination');
  }
  return { source, destinationKind: queue === undefined ? 'exchange' : 'queue', destination, routingKey };
}

function bindingsAt(
  client: Client,
  { source, destinationKind, destination, routingKey }: Ends,
): BindingDeclaration[] {
  return client
    .bindingsFrom(source)
    .filter(
      (at) =>
        at.destinationKind === destinationKind &&
        at.destination === destination &&
        at.routingKey === routingKey,
    );
}

function hashOf(table: Table): string {
  return table.size === 0
    ? ''
    : createHash('sha256').update(encodeTable(table)).digest('base64url').slice(0, 22);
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
