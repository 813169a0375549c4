import { encode, Method } from '../../../../broker/protocols/amqp091/index.ts';
import { type Table, type WireReader, writeTable } from '../../../../broker/codec/amqp091/index.ts';
import {
  type Attempt,
  isOwnRouteRefused,
  type Node,
  type Outcome,
  type Outlet,
  type Remote,
} from '../ends.ts';
import { ACCESS_REFUSED, type CloseError, NOT_FOUND, PRECONDITION_FAILED } from './channel.ts';
import { Connection } from './connection.ts';
import { RouteScreen } from './screen.ts';

/** AMQP 0-9-1 doesn't tell a broker's limit on a body. None is taken to be lower than this. */
const SAFE_BODY_BYTES = 256;
const NO_ARGUMENTS: Table = new Map();

export async function outlet(remote: Remote, node: Node, name: string, attempt: Attempt): Promise<Outlet> {
  const { queue, exchange } = node;
  const connection = new Connection(remote, attempt);
  const peer = await connection.open(name);
  if (queue !== undefined) await connection.ensureQueue(queue, node);

  const unconfirmed = new Map<number, (outcome: Outcome) => void>();
  let lastTag = 0;
  const confirm = (args: WireReader, outcome: Outcome): void => {
    const upTo = args.u64();
    const isMultiple = (args.u8() & 1) !== 0;
    for (const tag of isMultiple ? [...unconfirmed.keys()].filter((each) => each <= upTo) : [upTo]) {
      const done = unconfirmed.get(tag);
      unconfirmed.delete(tag);
      done?.(outcome);
    }
  };
  const isByRoute = ({ code, message }: CloseError): boolean =>
    (code === ACCESS_REFUSED || code === NOT_FOUND) && isOwnRouteRefused(node, message);
  const channel = connection.channel({
    method(method, args) {
      if (method !== Method.basicReturn)
        return confirm(args, method === Method.basicAck ? 'confirmed' : 'full');
      // A return comes before its confirm, which must then count for nothing.
      unconfirmed.clear();
      attempt.fail(new Error(`the queue ${queue} is gone from the other broker`));
    },
    closed: (error) => attempt.fail(error, error.code === PRECONDITION_FAILED || isByRoute(error)),
  });
  if (exchange) {
    const passive = 1;
    const check = encode(Method.exchangeDeclare).u16(0).shortText(exchange).shortText('').u8(passive);
    writeTable(check, NO_ARGUMENTS);
    channel.request(check);
  }
  await channel.call(encode(Method.confirmSelect).u8(0));

  const hasOwnRoutes = node.keepsExchange || (exchange && node.routingKeys.length === 0);
  const screen =
    hasOwnRoutes && /^(RabbitMQ|oigy)$/.test(peer.product)
      ? new RouteScreen(connection, isByRoute)
      : undefined;
  let acceptedBytes = peer.product === 'oigy' ? Infinity : SAFE_BODY_BYTES;
  return {
    peer,
    screen: (message) => screen?.check(message),
    mayCloseOn: ({ body }) => body.length > acceptedBytes,
    send(message, done) {
      const { maxPropertyBytes } = channel.output;
      if (message.properties.length > maxPropertyBytes)
        return done({
          refused: `its properties are over the other broker's limit of ${maxPropertyBytes} bytes`,
        });
      unconfirmed.set(++lastTag, (outcome) => {
        acceptedBytes = Math.max(acceptedBytes, message.body.length);
        done(outcome);
      });
      channel.publish(message, queue !== undefined);
    },
  };
}
