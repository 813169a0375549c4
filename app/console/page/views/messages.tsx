/** The card on a queue's page that shows its next messages, and leaves them in the queue. */
import type { JSX } from 'preact';
import { call } from '../api.ts';
import { bytes } from '../format.ts';
import { useAction } from '../hooks.ts';
import { Badge, Card, Failure, Pairs } from '../parts/index.ts';
import type { Message } from '../rows.ts';

const LOOK = { count: 10, ackmode: 'ack_requeue_true', encoding: 'auto', truncate: 4000 };

function Envelope({ message }: { message: Message }): JSX.Element {
  const { headers, ...properties } = message.properties;
  return (
    <li class="message">
      <div class="row">
        <p>
          <bdi class="quiet">{message.exchange || 'amq.default'}</bdi> <span class="quiet">·</span>{' '}
          <bdi>{message.routing_key}</bdi>
        </p>
        <span class="chips">
          {message.redelivered && <Badge tone="warn">redelivered</Badge>}
          {message.payload_encoding === 'base64' && <Badge>base64</Badge>}
          {message.payload_bytes > LOOK.truncate && <Badge>first {bytes(LOOK.truncate)}</Badge>}
          <span class="quiet">{bytes(message.payload_bytes)}</span>
        </span>
      </div>
      <pre tabIndex={0}>{message.payload}</pre>
      <Pairs of={properties} />
      <Pairs of={{ ...(headers as object) }} />
    </li>
  );
}

export function Messages({ route }: { route: string }): JSX.Element {
  const { run, isBusy, result, error } = useAction<Message[]>();
  const look = (
    <button
      type="button"
      class="button"
      aria-busy={isBusy}
      onClick={() => run(() => call('POST', `${route}/get`, { body: LOOK }))}
    >
      Look at messages
    </button>
  );
  return (
    <Card title="Messages" aside={look}>
      <Failure error={error} />
      {result === undefined || result.length === 0 ? (
        <p class="quiet" role="status">
          {result
            ? 'No message is waiting.'
            : `Shows the next ${LOOK.count} that are ready. They stay in the queue.`}
        </p>
      ) : (
        <ol class="plain-list messages">
          {result.map((message, index) => (
            <Envelope key={index} message={message} />
          ))}
        </ol>
      )}
    </Card>
  );
}
