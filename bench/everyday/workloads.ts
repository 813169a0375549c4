/** The workloads. Unless it says otherwise, a stream has the defaults of stream.ts. */
import * as calls from './calls.ts';
import { fromAmqp10, polling, subscribed } from './receivers.ts';
import { byHeaders, byTopic, deadLettered, fanOut, toQueues } from './routes.ts';
import {
  channelForEach,
  confirmed,
  connectionForEach,
  overAmqp10,
  overHttp,
  transactional,
} from './senders.ts';
import type { Workload } from './stage.ts';
import { stream } from './stream.ts';

const KB = 1024;
const SAFE = { persistent: true, sender: confirmed };
const AMQP_10 = { sender: overAmqp10, receiver: fromAmqp10 };

function call(
  name: string,
  does: string,
  prepare: Workload['prepare'],
  more: Partial<Workload> = {},
): Workload {
  return { name, does, prepare, ...more };
}

export const WORKLOADS: readonly Workload[] = [
  call('rpc', 'A request and its reply, one at a time', calls.requestAndReply(1, 'queue')),
  call('rpc-direct', 'The same with direct reply-to', calls.requestAndReply(1, 'direct')),
  call('rpc-20', 'Requests and replies of 20 clients', calls.requestAndReply(20, 'queue')),

  stream('transient', 'A transient message', {}),
  stream('no-ack', 'A message that needs no ack', { receiver: subscribed() }),
  stream('prefetch-1', 'A message for one of 4 workers with prefetch 1', {
    consumers: 4,
    receiver: subscribed(1),
  }),
  stream('prefetch-10', 'A message for a consumer with prefetch 10', { receiver: subscribed(10) }),
  stream('paced', 'A transient message, 1,000 a second', { perSecond: 1000 }),
  stream('poll', 'A message taken with basic.get', { receiver: polling, inFlight: 100 }),
  call('poll-empty', 'A basic.get that finds nothing', calls.emptyPoll),

  stream('confirm-1', 'A persistent message, confirmed before the next', SAFE),
  stream('confirm-100', 'A persistent message, 100 unconfirmed', { ...SAFE, window: 100 }),
  stream('publishers-50', 'A persistent message of 50 publishers that each wait', {
    ...SAFE,
    publishers: 50,
  }),
  stream('paced-persistent', 'A persistent message, 1,000 a second', {
    ...SAFE,
    window: 100,
    perSecond: 1000,
  }),
  stream('transaction', 'A persistent message, 10 to a transaction', {
    ...SAFE,
    sender: transactional,
    window: 10,
  }),

  stream('1kb', '1 KB, transient', { bytes: KB }),
  stream('16kb', '16 KB, transient', { bytes: 16 * KB }),
  stream('64kb', '64 KB, transient, 3,000 in flight', { bytes: 64 * KB, inFlight: 3000 }),
  stream('64kb-persistent', '64 KB, persistent, 100 in flight', {
    ...SAFE,
    bytes: 64 * KB,
    window: 100,
    inFlight: 100,
  }),
  stream('1mb', '1 MB, transient, 20 in flight', { bytes: KB * KB, inFlight: 20 }),

  stream('queues-200', 'A message to one of 200 queues', { routing: toQueues(200) }),
  stream('fan-out', 'A message to all of 10 queues', { routing: fanOut(10), inFlight: 200 }),
  stream('topic', 'A message through a topic exchange with 500 bindings', { routing: byTopic(500) }),
  stream('headers', 'A message through a headers exchange with 50 bindings', { routing: byHeaders(50) }),
  stream('priorities', 'A message with one of 10 priorities', {
    routing: toQueues(1, { 'x-max-priority': 9 }, (serial) => ({ priority: serial % 10 })),
  }),
  stream('ttl', 'A message with a time to live, taken in time', {
    routing: toQueues(1, {}, (serial) => ({ expiration: 60_000 + (serial % 1000) })),
  }),
  stream('dead-letter', 'A message that is rejected, and dead-lettered', {
    routing: deadLettered('rejected'),
  }),
  stream('delay', 'A message that expires after 10 ms, and is dead-lettered', {
    routing: deadLettered('expired'),
  }),

  stream('connection', 'Connect, publish with a confirm, and close', { sender: connectionForEach }),
  stream('channel', 'Open a channel, publish with a confirm, and close it', { sender: channelForEach }),
  call('subscribe', 'Consume, get one message, and cancel', calls.subscribeAgain),
  call(
    'temporary-queue',
    'Declare an exclusive queue, bind, get one message, and delete',
    calls.temporaryQueue,
  ),
  call('declare-again', 'Declare an exchange, a queue and a binding that exist', calls.declareAgain),
  call('declare-new', 'Declare a durable queue, and delete it', calls.declareNew, { persistent: true }),

  stream('amqp10', 'AMQP 1.0: a transient message, 100 unsettled', { ...AMQP_10, window: 100 }),
  stream('amqp10-persistent', 'AMQP 1.0: a durable message, settled before the next', {
    ...SAFE,
    ...AMQP_10,
  }),

  call('command-status', 'oigy status, or rabbitmqctl status', calls.command('status', 'connection')),
  call('command-queues', 'oigy queues, or rabbitmqctl list_queues, with 50 queues', calls.command('queues')),
  stream('http-publish', 'A message published over HTTP', { sender: overHttp, needsHttp: true }),
  call('http-overview', 'GET /api/overview', calls.httpGet('/api/overview', 'object_totals'), {
    needsHttp: true,
  }),
  call('http-queues', 'GET /api/queues, with 50 queues', calls.httpGet('/api/queues'), { needsHttp: true }),
];
