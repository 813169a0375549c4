import type { JSX } from 'preact';
import { call, path } from '../api.ts';
import { useAction } from '../hooks.ts';
import { Card, Failure, Field, Form, Notice, parseField } from '../parts/index.ts';

interface Props {
  readonly vhost: string;
  readonly exchange: string;
  /** If it is left out, the form asks for the routing key. */
  readonly routingKey?: string;
}

/** The form that publishes a test message, on the pages of queues and exchanges. */
export function Publish({ vhost, exchange, routingKey }: Props): JSX.Element {
  const { run, isBusy, result, error } = useAction<{ routed: boolean }>();
  const send = async (field: (name: string) => string): Promise<{ routed: boolean }> => {
    const headers = field('headers').trim();
    const body = {
      routing_key: routingKey ?? field('key'),
      payload: field('body'),
      payload_encoding: 'string',
      properties: {
        delivery_mode: field('persistent') === '' ? 1 : 2,
        ...(headers !== '' && { headers: parseField('Headers', headers) }),
      },
    };
    return call('POST', path`exchanges/${vhost}/${exchange}/publish`, { body });
  };
  return (
    <Card title="Publish a test message">
      <Form onSubmit={(field) => run(() => send(field))}>
        {routingKey === undefined && (
          <Field label="Routing key">
            <input name="key" class="code" autocapitalize="none" autocomplete="off" />
          </Field>
        )}
        <Field label="Body">
          <textarea name="body" class="code" rows={4} autocapitalize="none" />
        </Field>
        <Field label="Headers, as JSON">
          <input
            name="headers"
            class="code"
            placeholder='{"severity": 3}'
            autocapitalize="none"
            autocomplete="off"
          />
        </Field>
        <div class="row">
          <label class="tick">
            <input type="checkbox" name="persistent" defaultChecked />
            Persistent
          </label>
          <button type="submit" class="button primary" aria-busy={isBusy}>
            Publish
          </button>
        </div>
        <Failure error={error} />
        {result && !isBusy && (
          <Notice tone={result.routed ? 'good' : 'warn'}>
            {result.routed ? 'Published and confirmed.' : 'Published, but it reached no queue.'}
          </Notice>
        )}
      </Form>
    </Card>
  );
}
