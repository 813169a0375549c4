/** The workloads in which a client waits for the answer to one call before it makes the next. */
import type { Channel, ConsumeMessage } from 'amqplib';
import type { Command } from './contenders.ts';
import { demand, type Stage, times, type Workload } from './stage.ts';

const DIRECT_REPLY_TO = 'amq.rabbitmq.reply-to';
const LISTED_QUEUES = 50;
const BODY_BYTES = 200;

type Prepare = Workload['prepare'];

interface Listener {
  readonly consumerTag: string;
  /** Has `send` publish a new body, and waits until that very body comes from the queue. */
  echo(this: void, send: (body: Buffer, id: string) => unknown): Promise<void>;
}

async function listen(stage: Stage, channel: Channel, queue: string): Promise<Listener> {
  let expected: ((message: ConsumeMessage) => void) | undefined;
  const onMessage = (message: ConsumeMessage | null): void => {
    if (expected === undefined) stage.fail(new Error('a message came twice'));
    else if (message !== null) expected(message);
    expected = undefined;
  };
  const { consumerTag } = await channel.consume(queue, onMessage, { noAck: true });
  async function echo(send: (body: Buffer, id: string) => unknown): Promise<void> {
    const id = stage.newName();
    const body = Buffer.alloc(BODY_BYTES, id);
    const { content } = await new Promise<ConsumeMessage>((resolve) => {
      expected = resolve;
      send(body, id);
    });
    demand(content.equals(body), 'another message came than was sent');
  }
  return { consumerTag, echo };
}

export function requestAndReply(clients: number, replies: 'queue' | 'direct'): Prepare {
  return async (stage) => {
    const requests = await stage.queue();
    const callers = await times(clients, async () => {
      const channel = await stage.channel('publisher');
      const replyTo =
        replies === 'direct' ? DIRECT_REPLY_TO : (await channel.assertQueue('', { exclusive: true })).queue;
      const { echo } = await listen(stage, channel, replyTo);
      return () =>
        echo((body, correlationId) => channel.sendToQueue(requests, body, { replyTo, correlationId }));
    });
    await stage.spread();
    const server = await stage.channel('consumer');
    await server.prefetch(clients);
    await server.consume(requests, (request) => {
      if (request === null) return;
      const { replyTo, correlationId } = request.properties as { replyTo: string; correlationId: string };
      server.sendToQueue(replyTo, request.content, { correlationId });
      server.ack(request);
    });
    return () => Promise.all(callers.map((call) => stage.repeat(call)));
  };
}

/** One client of the publishers' broker repeats an operation, with a queue and an exchange that exist already. */
function repeated(
  operate: (stage: Stage, channel: Channel, queue: string, exchange: string) => Promise<void>,
): Prepare {
  return async (stage) => {
    const [queue, exchange] = [await stage.queue(), await stage.exchange('topic')];
    await stage.spread();
    const channel = await stage.channel('publisher');
    return () => stage.repeat(() => operate(stage, channel, queue, exchange));
  };
}

export const emptyPoll = repeated(async (_, channel, queue) => {
  demand((await channel.get(queue)) === false, 'an empty queue gave a message');
});

export const temporaryQueue = repeated(async (stage, channel, _, exchange) => {
  const { queue } = await channel.assertQueue('', { exclusive: true, durable: false });
  await channel.bindQueue(queue, exchange, 'news');
  const { echo, consumerTag } = await listen(stage, channel, queue);
  await echo((body) => channel.publish(exchange, 'news', body));
  await channel.cancel(consumerTag);
  await channel.deleteQueue(queue);
});

export const declareAgain = repeated(async (_, channel, queue, exchange) => {
  await channel.assertExchange(exchange, 'topic');
  demand((await channel.assertQueue(queue)).queue === queue, 'another queue was declared');
  await channel.bindQueue(queue, exchange, 'news');
});

export const declareNew = repeated(async (stage, channel) => {
  const { queue, messageCount } = await channel.assertQueue(stage.newName());
  demand(messageCount === 0, 'a new queue has messages');
  await channel.deleteQueue(queue);
});

export const subscribeAgain = repeated(async (stage, channel, queue) => {
  const { echo, consumerTag } = await listen(stage, channel, queue);
  await echo((body) => channel.sendToQueue(queue, body));
  await channel.cancel(consumerTag);
});

/** Repeats a question to brokers that have some queues. The answer must name all of those, or else have `word`. */
function asking(ask: (stage: Stage) => Promise<string>, word?: string): Prepare {
  return async (stage) => {
    const queues = await times(LISTED_QUEUES, () => stage.queue());
    await stage.spread();
    return () =>
      stage.repeat(async () => {
        const answer = await ask(stage);
        const missing = (word === undefined ? queues : [word]).find((each) => !answer.includes(each));
        demand(missing === undefined, `the answer lacks ${missing}`);
      });
  };
}

export const httpGet = (path: string, word?: string): Prepare =>
  asking((stage) => stage.http('GET', path), word);

export const command = (name: Command, word?: string): Prepare =>
  asking((stage) => stage.deployment.command(name), word);
