/** The frame around every view: the navigation, and a warning when the broker stops answering. */
import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useErrorBoundary, useRef } from 'preact/hooks';
import type { SessionUser } from '../shapes.ts';
import { sentence } from './format.ts';
import { type Polled, usePoll } from './hooks.ts';
import { Icon, Notice } from './parts/index.ts';
import { link, usePlace } from './place.ts';
import type { Health, Overview } from './rows.ts';
import type { Section } from './section.ts';

const HEALTH_PATIENCE_MS = 4000;

interface ShellProps {
  readonly all: readonly Section[];
  readonly user: SessionUser;
  readonly onLogOut: () => void;
}

/** An error boundary, so that a view that throws leaves the navigation working. */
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

export function Shell({ all, user, onLogOut }: ShellProps): JSX.Element {
  const health = usePoll<Health>('health', 2000, HEALTH_PATIENCE_MS);
  const [key, ...rest] = usePlace();
  const sections = all.filter(({ forAll }) => forAll || user.monitor);
  const current = sections.find((section) => section.key === key) ?? (sections[0] as Section);
  const here = link(current.key, ...rest);
  // The overview makes every broker walk its queues. Only the map needs more of it than this broker's name.
  const overview = usePoll<Overview>('overview', current.key === 'map' ? 2000 : 60_000);
  const node = overview.data?.node;
  const isSilent = health.error !== undefined;

  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    document.title = `${current.title} · oigy`;
    document.querySelector('nav [aria-current]')?.scrollIntoView({ block: 'nearest', inline: 'center' });
    // The link that was followed may be gone, and keyboard focus would then start again at the top of the page.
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
              <Icon name={section.icon} />
              {section.title}
            </a>
          ))}
        </nav>
        <div class="who">
          <span class={isSilent ? 'dot bad' : 'dot good'} />
          <p title={node}>
            <bdi>{user.name}</bdi>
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
          <current.View {...{ user, health, overview }} place={current.key === key ? rest : []} />
        </Guard>
      </main>
    </div>
  );
}
