/** The buttons that kill brokers and cut links. Only `oigy demo` serves the routes behind them. */
import type { JSX } from 'preact';
import type { DemoState } from '../../shapes.ts';
import { call, lookFrom, path } from '../api.ts';
import { useAction } from '../hooks.ts';
import { Card, Choice, Failure } from '../parts/index.ts';

interface SwitchProps {
  readonly text: string;
  readonly route: string;
  readonly isHarm: boolean;
}

function Switch({ text, route, isHarm }: SwitchProps): JSX.Element {
  const { run, isBusy, error } = useAction();
  return (
    <>
      <button
        type="button"
        class={isHarm ? 'button danger' : 'button primary'}
        aria-busy={isBusy}
        onClick={() => run(() => call('POST', route))}
      >
        {text}
      </button>
      <Failure error={error} />
    </>
  );
}

export function DemoControls({
  demo,
  seenFrom,
}: {
  demo: DemoState;
  seenFrom: string | undefined;
}): JSX.Element {
  const names = demo.brokers.map(({ name }) => name);
  const pairs = names.flatMap((a, index) => names.slice(index + 1).map((b) => [a, b] as const));
  const running = demo.brokers.filter((broker) => broker.running).map(({ name }) => [name, name] as const);
  const viewpoint = running.length > 0 && (
    <div class="viewpoint">
      <span class="quiet">Seen from</span>
      <Choice label="Seen from" options={running} value={seenFrom} onChange={lookFrom} />
    </div>
  );
  return (
    <Card title="Break something" aside={viewpoint}>
      <div class="switches">
        <div role="group" aria-label="Brokers">
          {demo.brokers.map(({ name, running: isUp }) => (
            <Switch
              key={name}
              text={`${isUp ? 'Kill' : 'Restart'} ${name}`}
              route={path`demo/${isUp ? 'kill' : 'restart'}/${name}`}
              isHarm={isUp}
            />
          ))}
        </div>
        <div role="group" aria-label="Links">
          {pairs.map(([a, b]) => {
            const isCut = demo.cuts.some((cut) => cut.includes(a) && cut.includes(b));
            return (
              <Switch
                key={a + b}
                text={`${isCut ? 'Heal' : 'Cut'} ${a}–${b}`}
                route={path`demo/${isCut ? 'heal' : 'cut'}/${a}/${b}`}
                isHarm={!isCut}
              />
            );
          })}
        </div>
      </div>
    </Card>
  );
}
