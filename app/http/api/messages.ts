/** The routes that publish a message, and that look at or take a queue's messages. */
import { isUtf8 } from 'node:buffer';
import {
  type Client,
  type Delivery,
  MAX_BODY_BYTES,
  type Message,
  StagingAccount,
  Tag,
} from '../../../broker/index.ts';
import { sleep } from '../../../runtime/index.ts';
import { type Sample, Samples } from '../../operator/index.ts';
import { parseExactly } from '../exact-numbers.ts';
import { messageIn, propertiesToJson } from '../json/index.ts';
import { type Handler, HttpError, ok, type Route } from '../route.ts';
import { bodies, type Parts } from './parts.ts';
import { asClient, asWaitingClient, exchangeNamed, queueAt } from './scope.ts';

const CONFIRM_PATIENCE_MS = 30_000;
/** On a small device, one large message may raise the memory alarm until it is on disk. */
const MEMORY_PATIENCE_MS = 3000;
const MEMORY_POLL_MS = 50;
const MOST_MESSAGES = 1000;
/** Enough for the largest message in base64, with its properties. */
const LARGEST_PUBLISH_BYTES = MAX_BODY_BYTES * 1.5;

async function refuseDuringAlarm({ runtime, alarm }: Parts): Promise<void> {
  const untilMs = runtime.clock.now() + MEMORY_PATIENCE_MS;
  while (alarm.reason !== undefined) {
    if (alarm.isShortOf.disk || runtime.clock.now() >= untilMs)
      throw new HttpError(503, `publishers are blocked: the broker is ${alarm.reason}`);
    await sleep(runtime.clock, MEMORY_POLL_MS);
  }
}

/**
 * Opens the staging account for a publish. A standing alarm refuses the request before its body is read. One that
 * begins later is waited for, up to a time limit.
 */
async function stage(parts: Parts): Promise<StagingAccount> {
  await refuseDuringAlarm(parts);
  const account = new StagingAccount(parts.alarm.staging);
  account.abandonAfter(CONFIRM_PATIENCE_MS);
  return account;
}

/** Publishes a message and waits for its confirm. Resolves with false if it reached no queue. */
async function publish(parts: Parts, client: Client, message: Message): Promise<boolean> {
  let settled = (_stored: boolean | undefined, _cause?: string): void => {};
  const outcome = new Promise<[stored: boolean | undefined, cause: string | undefined]>((resolve) => {
    settled = (stored, cause) => resolve([stored, cause]);
  });
  const timer = parts.runtime.clock.after(CONFIRM_PATIENCE_MS, () => {
    // If the publish still waits for room in a stuck queue, this makes its next attempt throw.
    client.abandon();
    settled(undefined);
  });
  try {
    for (;;) {
      await refuseDuringAlarm(parts);
      const result = client.publish(message, { settled });
      if (result === 'unroutable') return false;
      if (!(result instanceof Promise)) break;
      await result;
    }
    const [stored, cause = 'a queue refused the message: it is full, or was just deleted'] = await outcome;
    if (stored === undefined)
      throw new HttpError(503, 'the message was not confirmed in time: it may still arrive');
    if (!stored) throw new HttpError(400, cause);
    return true;
  } finally {
    timer.cancel();
  }
}

function messageRow(sample: Sample, alwaysBase64: boolean): object {
  const body = Buffer.from(sample.body, 'base64');
  const isText = !alwaysBase64 && isUtf8(body);
  return {
    exchange: sample.exchange,
    routing_key: sample.routingKey,
    redelivered: sample.redelivered,
    message_count: sample.behind,
    properties: propertiesToJson(Buffer.from(sample.properties, 'base64')),
    payload_bytes: sample.bodyBytes,
    payload: isText ? body.toString() : sample.body,
    payload_encoding: isText ? 'string' : 'base64',
  };
}

/** Takes up to `count` messages, for the caller to settle. After an error, all of them go back to the queue. */
async function take(client: Client, queue: string, count: number, samples: Samples): Promise<Delivery[]> {
  const deliveries: Delivery[] = [];
  try {
    while (deliveries.length < count && !samples.isFull) {
      const next = await client.get(queue);
      if (next === undefined) break;
      deliveries.push(next.delivery);
      samples.add(next.delivery.message, next.delivery.redelivered, next.ready);
    }
    return deliveries;
  } catch (error) {
    for (const delivery of deliveries) delivery.release();
    throw error;
  }
}

function getRoute(parts: Parts): Handler {
  return async (call, vhost, name) => {
    const record = queueAt(parts, call.user, vhost, name);
    if (!parts.core.management.mayRead(call.user, record.definition))
      throw new HttpError(
        403,
        `read access to queue '${name}' in vhost '${vhost}' refused for user '${call.user.name}'`,
      );
    if (record.definition.owner !== undefined)
      throw new HttpError(400, `${name} is exclusive to its connection`);
    const { fieldsIn, GET_FIELDS } = await bodies();
    const { count: wanted, truncate, ackmode: mode, encoding } = fieldsIn(call.body, GET_FIELDS);
    const count = Math.min(wanted, MOST_MESSAGES);
    if (mode.endsWith('true')) {
      const seen = await parts.operator.look(record, count, truncate);
      if (seen === undefined) throw new HttpError(503, `the home of ${name} doesn't answer`);
      return ok(seen.map((sample) => messageRow(sample, encoding === 'base64')));
    }
    const samples = new Samples(truncate);
    const deliveries = await asClient(parts, call.user, vhost, (client) =>
      take(client, name, count, samples),
    );
    for (const delivery of deliveries) delivery[mode === 'ack_requeue_false' ? 'ack' : 'reject']();
    return ok(samples.all.map((sample) => messageRow(sample, encoding === 'base64')));
  };
}

export function messageRoutes(parts: Parts): Route[] {
  const send: Handler = async (call, vhost, exchange) => {
    const impersonates = parts.core.management.tagsOf(call.user).includes(Tag.impersonator);
    const message = messageIn(call, exchangeNamed(exchange), impersonates);
    return ok({
      routed: await asWaitingClient(parts, call, vhost, 'abandon', (client) =>
        publish(parts, client, message),
      ),
    });
  };
  return [
    {
      method: 'POST',
      path: '/api/exchanges/*/*/publish',
      forAll: true,
      largestBodyBytes: LARGEST_PUBLISH_BYTES,
      parse: parseExactly,
      stage: () => stage(parts),
      handle: send,
    },
    { method: 'POST', path: '/api/queues/*/*/get', forAll: true, handle: getRoute(parts) },
  ];
}
