import { connect091 } from '../../../bench/load/index.ts';

const DIRECT_REPLY_TO = 'amq.rabbitmq.reply-to';

export interface SpaceCaller {
  /** Rejects if the space refuses the request, or the connection is lost. */
  call<Answer>(request: object): Promise<Answer>;
  close(): Promise<void>;
}

interface Waiting {
  readonly resolve: (answer: never) => void;
  readonly reject: (error: Error) => void;
}

/** Connects to one tuple space with plain amqplib, so that the study measures the broker and not oigy's own client. */
export async function connectToSpace(url: string, space: string): Promise<SpaceCaller> {
  const { model, watched } = await connect091(url);
  const channel = await model.createChannel();
  const waiting = new Map<string, Waiting>();
  let calls = 0;
  channel.on('error', watched.drop).on('close', () => {
    for (const { reject } of waiting.values()) reject(new Error('the connection to the space was lost'));
  });
  await channel.consume(
    DIRECT_REPLY_TO,
    (reply) => {
      if (reply === null) return;
      const id = reply.properties.correlationId as string;
      const answer = JSON.parse(reply.content.toString()) as { reason?: string };
      if (answer.reason === undefined) waiting.get(id)?.resolve(answer as never);
      else waiting.get(id)?.reject(new Error(answer.reason));
      waiting.delete(id);
    },
    { noAck: true },
  );
  return {
    call: (request) =>
      new Promise((resolve, reject) => {
        const options = { replyTo: DIRECT_REPLY_TO, correlationId: String(calls++) };
        channel.publish('amq.spaces', space, Buffer.from(JSON.stringify(request)), options);
        waiting.set(options.correlationId, { resolve, reject });
      }),
    close: () => watched.close(),
  };
}
