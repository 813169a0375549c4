/** The console's list of tuple spaces, and the page that scans one with a template. */
import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import {
  BrokerName,
  call,
  Card,
  clipped,
  type Column,
  count,
  Empty,
  EntityLink,
  Failure,
  Field,
  Form,
  Heading,
  parseField,
  path,
  type Placed,
  plural,
  type Section,
  Standbys,
  Table,
  useAction,
  usePoll,
  type ViewProps,
} from '../../app/console/page/index.ts';

/** A row of `/api/spaces`. */
interface Space extends Placed {
  readonly tuples: number | null;
}

const icon = { path: 'M6.5 3.5h-3v13h3M13.5 3.5h3v13h-3M7 10h.01M10 10h.01M13 10h.01' };

const MOST_TUPLES = 100;

interface Found {
  readonly tuples: readonly (readonly unknown[])[];
  readonly count: number;
}

async function find(vhost: string, name: string, typed: string): Promise<Found> {
  const template = typed.trim() === '' ? undefined : parseField('The template', typed);
  const ask = <Answer,>(verb: string, limit?: number): Promise<Answer> =>
    call('POST', path`spaces/${name}/${verb}?vhost=${vhost}`, { body: { template, limit } });
  const [some, all] = await Promise.all([
    ask<Pick<Found, 'tuples'>>('scan', MOST_TUPLES),
    ask<Pick<Found, 'count'>>('count'),
  ]);
  return { tuples: some.tuples, count: Math.max(all.count, some.tuples.length) };
}

function Tuple({ fields }: { fields: readonly unknown[] }): JSX.Element {
  return (
    <li class="tuple">
      {fields.map((field, index) => (
        <code key={index} class={typeof field}>
          {clipped(JSON.stringify(field))}
        </code>
      ))}
    </li>
  );
}

function OneSpace({ vhost, name }: { vhost: string; name: string }): JSX.Element {
  const { run, isBusy, result, error } = useAction<Found>();
  useEffect(() => run(() => find(vhost, name, '')), [vhost, name]);
  const tally = result && (
    <span class="quiet" role="status">
      {result.tuples.length < result.count && `${count(result.tuples.length)} of `}
      {plural(result.count, 'match', 'matches')}
    </span>
  );
  return (
    <>
      <Heading title={name} back={['Spaces', 'spaces']} />
      <Card title="Tuples" aside={tally}>
        <Form class="inline" onSubmit={(field) => run(() => find(vhost, name, field('template')))}>
          <Field label="Template, or nothing for all">
            <input
              name="template"
              class="code"
              placeholder='["job", {"$type": "integer"}]'
              autocapitalize="none"
            />
          </Field>
          <button type="submit" class="button primary" aria-busy={isBusy}>
            Scan
          </button>
        </Form>
        <Failure error={error} />
        <ol class="plain-list">
          {result?.tuples.map((fields, index) => (
            <Tuple key={index} fields={fields} />
          ))}
        </ol>
      </Card>
    </>
  );
}

const COLUMNS: readonly Column<Space>[] = [
  { title: 'Space', cell: (space) => <EntityLink section="spaces" {...space} /> },
  { title: 'Home', cell: ({ node }) => <BrokerName name={node} /> },
  { title: 'Other holders', cell: (space) => <Standbys of={space} /> },
  { title: 'Tuples', kind: 'figure', cell: ({ tuples }) => count(tuples) },
];

function AllSpaces(): JSX.Element {
  return (
    <>
      <Heading title="Tuple spaces" about="Open one to scan its tuples. Looking takes nothing." />
      <Table
        rows={usePoll<Space[]>('spaces')}
        noun="spaces"
        columns={COLUMNS}
        keyOf={(space) => `${space.vhost}\n${space.name}`}
        empty={
          <Empty icon={icon} title="No tuple spaces yet">
            The first write to a space creates it.
          </Empty>
        }
      />
    </>
  );
}

function Spaces({ place: [vhost, name] }: ViewProps): JSX.Element {
  return vhost !== undefined && name !== undefined ? <OneSpace vhost={vhost} name={name} /> : <AllSpaces />;
}

export const section: Section = {
  key: 'spaces',
  title: 'Spaces',
  icon,
  order: 30,
  forAll: true,
  View: Spaces,
};
