/** What every view has around it: the navigation, and whether the broker still answers. */
import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useErrorBoundary, useRef } from 'preact/hooks';
import type { Visitor } from '../shapes.ts';
import { sentence } from './format.ts';
import { type Polled, usePoll } from './hooks.ts';
import { Icon, type IconName } from './parts/icon.tsx';
import { Notice } from './parts/pieces.tsx';
import { link, usePlace } from './place.ts';
import type { Health, Overview } from './rows.ts';
import { Bridges } from '../../../features/bridge/view.tsx';
import { Exchanges } from './views/exchanges.tsx';
import { Federation } from './views/federation.tsx';
import { Queues } from './views/queues.tsx';
import { Recoveries } from './views/recoveries.tsx';
import { Spaces } from '../../../features/spaces/view.tsx';
import { Subscriptions } from '../../../features/realtime/view.tsx';
import { Topics } from '../../../features/content-topics/view.tsx';
import type { ViewProps } from './views/view.ts';

const HEALTH_PATIENCE_MS = 4000;

interface Section {
  readonly key: IconName;
  readonly title: string;
  readonly View: (props: ViewProps) => JSX.Element;
  readonly forAll?: boolean;
}

const SECTIONS: readonly Section[] = [
  { key: 'map', title: 'Map', View: Federation },
  { key: 'recoveries', title: 'Recoveries', View: Recoveries },
  { key: 'queues', title: 'Queues', View: Queues, forAll: true },
  { key: 'exchanges', title: 'Exchanges', View: Exchanges, forAll: true },
  { key: 'subscriptions', title: 'Subscriptions', View: Subscriptions, forAll: true },
  { key: 'topics', title: 'Topics', View: Topics, forAll: true },
  { key: 'spaces', title: 'Spaces', View: Spaces, forAll: true },
  { key: 'bridges', title: 'Bridges', View: Bridges },
];

/** A view that fails leaves the navigation working. */
function Guard({ children }: { children: ComponentChildren }): JSX.Element {
  const [error] = useErrorBoundary() as [Error | undefined, unknown];
  return error ? <Notice tone="bad">This view failed: {error.message}</Notice> : <>{children}</>;
}

function Silence({ health: { error, at }, broker }: { health: Polled<Health>; broker: string }): JSX.Element {
  return (
    <div class="silence" role="alert">
      <Icon name="bad" />
      <p>
        <strong>{error?.status ? sentence(error.message) : `${broker} has stopped answering.`}</strong>{' '}
        {at !== undefined && `What you see is from ${new Date(at).toLocaleTimeString()}. `}
        The console keeps trying.
      </p>
    </div>
  );
}

export function Shell({ visitor, onLogOut }: { visitor: Visitor; onLogOut: () => void }): JSX.Element {
  const health = usePoll<Health>('health', 2000, HEALTH_PATIENCE_MS);
  const [key, ...rest] = usePlace();
  const sections = SECTIONS.filter(({ forAll }) => forAll || visitor.monitor);
  const current = sections.find((section) => section.key === key) ?? (sections[0] as Section);
  const here = link(current.key, ...rest);
  // It costs every broker a walk over its queues, and other sections need only this broker's name from it.
  const overview = usePoll<Overview>('overview', current.key === 'map' ? 2000 : 60_000);
  const node = overview.data?.node;
  const isSilent = health.error !== undefined;

  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    document.title = `${current.title} · oigy`;
    document.querySelector('nav [aria-current]')?.scrollIntoView({ block: 'nearest', inline: 'center' });
    // The link that was followed may be gone, and the keyboard would start again from the top.
    if (document.activeElement === document.body) main.current?.focus();
    scrollTo(0, 0);
  }, [here, current.title]);

  return (
    <div class={isSilent ? 'shell stale' : 'shell'}>
      <button type="button" class="button skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <header class="side">
        <a class="brand" href={link()}>
          <img src="icon.svg" alt="" width="28" height="28" />
          oigy
        </a>
        <nav aria-label="Sections">
          {sections.map((section) => (
            <a
              key={section.key}
              href={link(section.key)}
              aria-current={section === current ? 'page' : undefined}
            >
              <Icon name={section.key} />
              {section.title}
            </a>
          ))}
        </nav>
        <div class="who">
          <span class={isSilent ? 'dot bad' : 'dot good'} />
          <p title={node}>
            <bdi>{visitor.name}</bdi>
            {node !== undefined && <span class="quiet"> on {node}</span>}
          </p>
          <button type="button" class="button plain" onClick={onLogOut} aria-label="Log out" title="Log out">
            <Icon name="leave" />
          </button>
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        {isSilent && <Silence health={health} broker={node ? `Broker ${node}` : 'The broker'} />}
        <Guard key={here}>
          <current.View {...{ visitor, health, overview }} place={current.key === key ? rest : []} />
        </Guard>
      </main>
    </div>
  );
}
