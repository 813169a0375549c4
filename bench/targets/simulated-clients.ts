/**
 * The generator's driver for the simulator. Its clients call a broker's federation directly, without AMQP or sockets.
 */
import type { Delivery, Queue } from '../../broker/federation/index.ts';
import type { Driver, Receiver, Receiving, Route, Sender, Sending } from '../generator/index.ts';
import { plainMessage, type Run, VHOST } from '../sim/index.ts';

const BATCH = 1000;

function queuesOf({ federation }: Run, route: Route): Queue[] {
  return route.queues.map((name) => {
    const record = federation.catalog.queues.get(VHOST, name);
    if (record === undefined) throw new Error(`there is no queue ${name}`);
    return federation.queue(record);
  });
}

function senderOn(run: Run, sending: Sending): Sender {
  const { flow, route, bodies } = sending;
  const { process } = run;
  const queues = queuesOf(run, route);
  const forget = process.killed.on(() => sending.dropped('the broker was killed'));
  const wake = (): void => process.defer(() => sending.wake());
  let full = false;

  function publish(number: number): void {
    const key = route.keys[number % route.keys.length] as string;
    const message = plainMessage(key, bodies.of(number), flow.persistent, 0, route.exchange);
    const reached = flow.routing === 'fanout' ? queues : [queues[number % queues.length] as Queue];
    let [awaited, accepted] = [reached.length, true];
    const settled = (stored: boolean): void => {
      accepted &&= stored;
      if (--awaited > 0) return;
      sending.answered(number, number, accepted);
      wake();
    };
    for (const queue of reached) {
      if (queue.publish(message, flow.confirm ? { settled } : undefined) || full) continue;
      full = true;
      queue.whenRoom(() => {
        full = false;
        wake();
      });
    }
  }

  return {
    sendable: () => (full ? 0 : BATCH),
    send(first, count) {
      process.post(() => {
        for (let number = first; number < first + count; number++) publish(number);
      });
    },
    close: async () => forget(),
  };
}

async function receiverOn(run: Run, receiving: Receiving): Promise<Receiver> {
  const { process } = run;
  let reading = true;
  const consume = (queue: Queue, at: number): ReturnType<Queue['consume']> => {
    const deliver = (delivery: Delivery): void => {
      const { body } = delivery.message;
      receiving.begin();
      receiving.message(at, body, 0, body.length, delivery.redelivered);
      delivery.ack();
      receiving.end();
    };
    const cancelled = (): void => receiving.dropped('the broker cancelled the consumer');
    return queue.consume(
      { credit: () => (reading ? receiving.flow.prefetch : 0), deliver, cancelled },
      { exclusive: false, priority: 0 },
    );
  };
  const subscriptions = await Promise.all(queuesOf(run, receiving.route).map(consume));
  const forget = process.killed.on(() => receiving.dropped('the broker was killed'));
  return {
    setReading(wanted) {
      reading = wanted;
      for (const subscription of subscriptions) process.defer(() => subscription.wake());
    },
    async close() {
      reading = false;
      forget();
    },
  };
}

/** In the simulator, the URL of a broker is just its name. */
export function simulatedDriver(runOf: (broker: string) => Run | undefined): Driver {
  const running = (broker: string): Run => {
    const run = runOf(broker);
    if (run?.process.state !== 'running') throw new Error("the broker doesn't answer");
    return run;
  };
  return {
    sender: async (broker, sending) => senderOn(running(broker), sending),
    receiver: async (broker, receiving) => receiverOn(running(broker), receiving),
  };
}
