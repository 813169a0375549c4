/** Small components that many views share: headings, cards, badges, notices, and names of brokers and entities. */
import { type ComponentChildren, Fragment, type JSX } from 'preact';
import { asText, clipped, sentence } from '../format.ts';
import type { Polled } from '../hooks.ts';
import { link } from '../place.ts';
import type { Arguments, Placed } from '../rows.ts';
import { type Glyph, Icon } from './icon.tsx';

export type Tone = 'good' | 'warn' | 'bad';

interface Parent {
  readonly children?: ComponentChildren;
}

interface HeadingProps extends Parent {
  readonly title: string;
  readonly about?: string;
  readonly back?: readonly [title: string, section: string];
}

export function Heading({ title, about, back, children }: HeadingProps): JSX.Element {
  return (
    <header class="heading">
      {back && (
        <a class="back" href={link(back[1])}>
          <Icon name="back" />
          {back[0]}
        </a>
      )}
      <div class="row">
        <h1>{title}</h1>
        {children}
      </div>
      {about && <p class="quiet">{about}</p>}
    </header>
  );
}

export function Card({
  title,
  aside,
  children,
}: Parent & { title: string; aside?: ComponentChildren }): JSX.Element {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Badge({ tone, children }: Parent & { tone?: Tone | 'accent' }): JSX.Element {
  return <span class={`badge ${tone ?? ''}`}>{children}</span>;
}

export function Notice({ tone, children }: Parent & { tone: Tone }): JSX.Element {
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      <Icon name={tone} />
      <p>{children}</p>
    </div>
  );
}

export function Failure({ error }: { error: Error | undefined }): JSX.Element | null {
  return error === undefined ? null : <Notice tone="bad">{sentence(error.message)}</Notice>;
}

export function Empty({ icon, title, children }: Parent & { icon: Glyph; title: string }): JSX.Element {
  return (
    <div class="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      {children && <p class="quiet">{children}</p>}
    </div>
  );
}

/** A placeholder for data that hasn't come: the error, or else a loading text. */
export function Waiting({ on }: { on: Polled<unknown> }): JSX.Element {
  return on.error ? <Failure error={on.error} /> : <p class="waiting quiet">Loading…</p>;
}

export function BrokerName({ name }: { name: string }): JSX.Element {
  return (
    <bdi class="broker-name" title={name}>
      {name}
    </bdi>
  );
}

export function BrokerNames({
  names,
  none = 'None',
}: {
  names: readonly string[];
  none?: string;
}): JSX.Element {
  const shown = names.slice(0, 12);
  return (
    <span class="chips">
      {names.length === 0 && <span class="quiet">{none}</span>}
      {shown.map((name, index) => (
        <BrokerName key={index} name={name} />
      ))}
      {names.length > shown.length && <span class="quiet">+{names.length - shown.length}</span>}
    </span>
  );
}

export function Standbys({ of }: { of: Placed }): JSX.Element {
  return <BrokerNames names={of.members.slice(1)} />;
}

/** A link to an entity's page. Its vhost is shown unless it is the default one. */
export function EntityLink(props: { section: string; vhost: string; name: string }): JSX.Element {
  const name = props.name || 'amq.default';
  return (
    <span class="entity">
      <a href={link(props.section, props.vhost, name)} title={name}>
        <bdi>{name}</bdi>
      </a>
      {props.vhost !== '/' && <Badge>{props.vhost}</Badge>}
    </span>
  );
}

export function Facts({ of }: { of: Readonly<Record<string, ComponentChildren>> }): JSX.Element {
  const known = Object.entries(of).filter(([, value]) => value !== undefined);
  return (
    <dl class="facts">
      {known.map(([name, value]) => (
        <Fragment key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </Fragment>
      ))}
    </dl>
  );
}

export function Pairs({ of, none }: { of: Arguments; none?: string }): JSX.Element | null {
  const pairs = Object.entries(of);
  if (pairs.length === 0) return none === undefined ? null : <span class="quiet">{none}</span>;
  return (
    <span class="chips">
      {pairs.map(([name, value]) => (
        <code key={name} class="pair">
          <bdi class="quiet">{name}</bdi> <bdi>{clipped(asText(value))}</bdi>
        </code>
      ))}
    </span>
  );
}
