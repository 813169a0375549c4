/** Publishes to a queue or exchange of the remote broker over AMQP 0-9-1, with confirms. */
import { encode, Method } from '../../../../broker/protocols/amqp091/index.ts';
import { encodeTable, type WireReader } from '../../../../broker/codec/amqp091/index.ts';
import type { BridgeAttempt } from '../attempt.ts';
import { isOwnRouteRefused, type EndConfig, type Outcome, type Target, type Remote } from '../ends.ts';
import { ACCESS_REFUSED, type CloseError, NOT_FOUND, PRECONDITION_FAILED } from './channel.ts';
import { RemoteConnection } from './connection.ts';
import { RouteProbe } from './route-probe.ts';

/** AMQP 0-9-1 doesn't announce a broker's limit on a body's size. No broker's is assumed to be lower than this. */
const SAFE_BODY_BYTES = 256;

export async function openTarget(remote: Remote, end: EndConfig, attempt: BridgeAttempt): Promise<Target> {
  const { queue, exchange } = end;
  const connection = new RemoteConnection(remote, attempt);
  const peer = await connection.open();
  if (queue !== undefined) await connection.ensureQueue(queue, end);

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
    (code === ACCESS_REFUSED || code === NOT_FOUND) && isOwnRouteRefused(end, message);
  const channel = connection.channel({
    method(method, args) {
      if (method !== Method.basicReturn)
        return confirm(args, method === Method.basicAck ? 'confirmed' : 'full');
      // A returned message is confirmed afterwards, and that confirm must be ignored.
      unconfirmed.clear();
      attempt.fail(new Error(`the queue ${queue} is gone from the other broker`));
    },
    closed: (error) => attempt.fail(error, error.code === PRECONDITION_FAILED || isByRoute(error)),
  });
  if (exchange) {
    const passive = 1;
    const check = encode(Method.exchangeDeclare).u16(0).shortText(exchange).shortText('').u8(passive);
    channel.request(check.longBytes(encodeTable(new Map())));
  }
  await channel.call(encode(Method.confirmSelect).u8(0));

  const hasOwnRoutes = end.keepsExchange || (exchange && end.routingKeys.length === 0);
  const canProbe = hasOwnRoutes && /^(RabbitMQ|oigy)$/.test(peer.product);
  const probe = canProbe ? new RouteProbe(connection, isByRoute) : undefined;
  let acceptedBytes = peer.product === 'oigy' ? Infinity : SAFE_BODY_BYTES;
  return {
    peer,
    probe: (message) => probe?.check(message),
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
