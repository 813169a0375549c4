/** The note under figures that are old or missing because they come from behind a far link. */
import type { JSX } from 'preact';
import { call } from '../api.ts';
import { sentence, span } from '../format.ts';
import { type Polled, useAction } from '../hooks.ts';

/** With `renewing`, a button has the broker ask far brokers for those routes' figures. The next poll shows them. */
export function Stale({
  of,
  renewing = [],
}: {
  of: Polled<unknown>;
  renewing?: readonly string[];
}): JSX.Element | null {
  const { run, isBusy } = useAction();
  const text = of.staleness?.describe(span);
  if (text === undefined) return null;
  const renew = (): Promise<unknown> =>
    Promise.all(renewing.map((route) => call('GET', `${route}${route.includes('?') ? '&' : '?'}fresh=true`)));
  return (
    <div class="row far-note">
      <p class="quiet">{sentence(text)}</p>
      {renewing.length > 0 && (
        <button type="button" class="button" aria-busy={isBusy} onClick={() => run(renew)}>
          Ask now
        </button>
      )}
    </div>
  );
}
