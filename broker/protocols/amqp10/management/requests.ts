/** Carries out management requests. Each verb and path maps to a call of the core, and the statuses are RabbitMQ's. */
import { DecodeError } from '../../../../runtime/index.ts';
import { Property, type Sections, type Value, values } from '../../../codec/amqp10/index.ts';
import { decodeSegment } from '../../../codec/convert/index.ts';
import { BrokerError, type Client, type ErrorKind, type QueueInfo } from '../../../core/index.ts';
import { bind, listBindings, unbind } from './bindings.ts';
import { RequestBody } from './body.ts';
import { argumentsValue, NO_CONTENT, RequestError, type Response, record } from './response.ts';

const { boolean, string, textOf, uint, ulong } = values;

const STATUSES: Record<ErrorKind, number> = {
  ACCESS_REFUSED: 403,
  NOT_FOUND: 404,
  RESOURCE_LOCKED: 400,
  PRECONDITION_FAILED: 409,
  NOT_ALLOWED: 403,
  RESOURCE_ERROR: 403,
};
const PATH = /^\/(queues|exchanges|bindings)(?:\/([^/?]+))?(\/messages)?(?:\?(.*))?$/s;

export async function answer(client: Client, request: Sections): Promise<Response> {
  const verb = textOf(request.properties[Property.subject]) ?? '';
  const path = textOf(request.properties[Property.to]) ?? '';
  try {
    return await route(client, verb, path, request.bodyValue());
  } catch (error) {
    if (error instanceof RequestError) return { status: error.status, body: string(error.message) };
    if (error instanceof DecodeError) return { status: 400, body: string(error.message) };
    if (error instanceof BrokerError) return { status: STATUSES[error.kind], body: string(error.message) };
    throw error;
  }
}

async function route(client: Client, verb: string, path: string, body: Value | undefined): Promise<Response> {
  const [, kind, segment = '', messages = '', query] = PATH.exec(path) ?? [];
  const name = decodeSegment(segment);
  if (name === undefined) throw new RequestError(400, `the path '${path}' is not percent-encoded UTF-8`);
  switch (`${verb} /${kind}${segment && '/NAME'}${messages}`) {
    case 'GET /queues/NAME':
      return { status: 200, body: describeQueue(client, await client.checkQueue(name)) };
    case 'PUT /queues/NAME':
      return declareQueue(client, name, body);
    case 'DELETE /queues/NAME':
      return counted(await client.deleteQueue(name, { ifUnused: false, ifEmpty: false }));
    case 'DELETE /queues/NAME/messages':
      return counted(await client.purgeQueue(name));
    case 'PUT /exchanges/NAME':
      return declareExchange(client, name, body);
    case 'DELETE /exchanges/NAME':
      await client.deleteExchange(name, { ifUnused: false });
      return NO_CONTENT;
    case 'POST /bindings':
      return bind(client, body);
    case 'GET /bindings':
      return listBindings(client, new URLSearchParams(query));
    case 'DELETE /bindings/NAME':
      return unbind(client, segment);
    default:
      throw new RequestError(400, `'${verb} ${path}' is not a management request`);
  }
}

function counted(messages: number): Response {
  return { status: 200, body: record({ message_count: ulong(messages) }) };
}

async function declareQueue(client: Client, name: string, value: Value | undefined): Promise<Response> {
  const body = new RequestBody(value, ['durable', 'exclusive', 'auto_delete', 'arguments']);
  const existed = client.describeQueue(name) !== undefined;
  const info = await client.declareQueue({
    name,
    durable: body.flag('durable', true),
    exclusive: body.flag('exclusive', false),
    autoDelete: body.flag('auto_delete', false),
    arguments: body.table('arguments'),
  });
  return { status: existed ? 200 : 201, body: describeQueue(client, info) };
}

function describeQueue(client: Client, { name, messages, consumers }: QueueInfo): Value {
  const queue = client.describeQueue(name);
  if (queue === undefined) throw new RequestError(404, `the queue '${name}' was deleted`);
  const type = queue.arguments.get('x-queue-type');
  return record({
    name: string(name),
    vhost: string(client.vhost),
    durable: boolean(queue.durable),
    auto_delete: boolean(queue.autoDelete),
    exclusive: boolean(queue.exclusive),
    type: string(type?.type === 'S' ? type.value.toString() : 'classic'),
    arguments: argumentsValue(queue.arguments),
    message_count: ulong(messages),
    consumer_count: uint(consumers),
    leader: string(queue.node),
    replicas: { type: 'array', of: 'string', value: queue.members.map(string) },
  });
}

async function declareExchange(client: Client, name: string, value: Value | undefined): Promise<Response> {
  const body = new RequestBody(value, ['type', 'durable', 'auto_delete', 'internal', 'arguments']);
  await client.declareExchange({
    name,
    kind: body.text('type') ?? 'direct',
    durable: body.flag('durable', true),
    autoDelete: body.flag('auto_delete', false),
    internal: body.flag('internal', false),
    arguments: body.table('arguments'),
  });
  return NO_CONTENT;
}
