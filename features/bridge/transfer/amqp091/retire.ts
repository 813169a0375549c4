/** Cleans up the queue that a bridge declared on the remote broker, once the bridge is deleted or reads another. */
import { encode, Method } from '../../../../broker/protocols/amqp091/index.ts';
import { type BridgeAttempt, withAttempt } from '../attempt.ts';
import type { BridgeConfig, EndConfig, Remote } from '../ends.ts';
import { RemoteConnection } from './connection.ts';
import { changeBindings } from './source.ts';

const IF_UNUSED_AND_EMPTY = 3;

async function retire(remote: Remote, end: EndConfig, attempt: BridgeAttempt): Promise<number> {
  const { queue = '', exchange = '', routingKeys, formerBindings = [] } = end;
  const connection = new RemoteConnection(remote, attempt);
  await connection.open();
  const channel = connection.channel();
  const bindings = [...formerBindings, ...routingKeys.map((key) => ({ exchange, key }))];
  changeBindings(channel, { queue, routingKeys: [], formerBindings: bindings });
  // Any call will do here: its answer shows that the unbinds before it are done.
  await channel.call(encode(Method.basicQos).u32(0).u16(0).u8(0));
  const ready = await connection.ensureQueue(queue, { ...end, declare: false });
  if (ready === 0)
    await channel.call(encode(Method.queueDelete).u16(0).shortText(queue).u8(IF_UNUSED_AND_EMPTY));
  return ready;
}

/** Unbinds the queue, and deletes it if it is empty. Resolves with the number of messages that stay in it. */
export async function retireRemoteQueue({ remote, source }: BridgeConfig): Promise<number> {
  let failure: unknown;
  for (const url of [remote.url].flat()) {
    try {
      return await withAttempt({ window: 0, windowBytes: 0 }, (each) =>
        retire({ ...remote, url }, source, each),
      );
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}
