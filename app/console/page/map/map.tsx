/**
 * Draws the map of the federation, and its legend. Lines are SVG. Brokers are HTML buttons laid over it, so that they
 * take keyboard focus and clip their names.
 */
import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { BrokerRow } from '../../shapes.ts';
import { plural } from '../format.ts';
import { useWidth } from '../hooks.ts';
import { Icon } from '../parts/index.ts';
import { troublesOf } from './condition.ts';
import { type Box, hull } from './geometry.ts';
import { islandsOf, type Layout, layOut, type Site } from './layout.ts';
import { brokerNamed, MOST_LABELLED_LINKS, type Scene, strokesOf } from './strokes.ts';

function framed({ x, y, width, height }: Box): Record<string, string> {
  const sides = { left: x - width / 2, top: y - height / 2, width, height };
  return Object.fromEntries(Object.entries(sides).map(([name, value]) => [name, `${Math.round(value)}px`]));
}

/** The label for a broker's role in the recovery that is shown, or towards the broker in focus. */
function roleOf(broker: BrokerRow, { topology, layer, focus, recoveries }: Scene): string | undefined {
  if (layer === 'scopes') {
    const isWatcher = topology.brokers.some(
      ({ id, watchers }) => id === focus && watchers.includes(broker.id),
    );
    if (isWatcher) return 'watcher';
    return focus !== undefined && broker.watchers.includes(focus) ? 'in scope' : undefined;
  }
  const latest = recoveries.at(-1);
  if (latest === undefined) return undefined;
  const is = (name: string): boolean => brokerNamed(topology, name) === broker;
  if (is(latest.arbitrator)) return latest.mechanism === 'landmark' ? 'decided' : 'arbitrator';
  return latest.proposals.some(({ proposer }) => is(proposer)) ? 'proposer' : undefined;
}

/** Host names mostly differ at the end, so a long one is clipped in the middle. */
function Name({ name }: { name: string }): JSX.Element {
  const letters = Array.from(name);
  return (
    <bdi>
      <span>{letters.slice(0, -3).join('')}</span>
      {letters.slice(-3).join('')}
    </bdi>
  );
}

interface NodeProps {
  readonly broker: BrokerRow;
  readonly scene: Scene;
  readonly layout: Layout;
  readonly isPicked: boolean;
  readonly isOnIsland: boolean;
  readonly onPick: () => void;
  readonly onPoint: (id: string | undefined) => void;
}

function Node({ broker, scene, layout, isPicked, isOnIsland, onPick, onPoint }: NodeProps): JSX.Element {
  const { id, name, running, acting_landmark: isLandmark } = broker;
  const isSelf = id === scene.topology.self;
  const [trouble] = troublesOf(broker, scene.reports);
  const isAway = broker.absence === 'away';
  const tone = isAway ? 'away' : trouble === undefined ? 'good' : running || isOnIsland ? 'warn' : 'bad';
  const note = trouble ?? (isAway ? 'away' : plural(broker.queues, 'queue'));
  const role = roleOf(broker, scene);
  const words = [name, note, isLandmark && 'landmark', isSelf && 'this broker', role]
    .filter(Boolean)
    .join(', ');
  return (
    <button
      type="button"
      class={`node ${tone} ${running ? '' : 'lost'} ${isSelf ? 'self' : ''}`}
      style={framed(layout.spots.get(id) as Box)}
      aria-label={words}
      aria-pressed={isPicked}
      title={words}
      onClick={onPick}
      onPointerEnter={({ pointerType }) => onPoint(pointerType === 'mouse' ? id : undefined)}
      onPointerLeave={() => onPoint(undefined)}
    >
      <span class="name">
        <span class={`dot ${tone} ${running ? '' : 'hollow'}`} />
        <Name name={name} />
      </span>
      <span class="note">{note}</span>
      {isLandmark && (
        <span class="flag">
          <Icon name="landmark" />
        </span>
      )}
      {role && <span class="role">{role}</span>}
    </button>
  );
}

/** The shaded area behind an island's brokers in one subnet. Where they stand in rows, each row has its own. */
function Ground({ site, island, layout }: { site: Site; island: number; layout: Layout }): JSX.Element {
  const spots = site.brokers
    .filter((each) => each.island === island)
    .map(({ id }) => layout.spots.get(id) as Box);
  const rows = [...new Set(spots.map(({ y }) => y))].map((level) => spots.filter(({ y }) => y === level));
  return (
    <>
      {(site.isRing ? [spots] : rows).map((patch, index) => (
        <polygon
          key={index}
          points={hull(patch)
            .map(({ x, y }) => `${x},${y}`)
            .join(' ')}
        />
      ))}
    </>
  );
}

function Lines({ scene, layout }: { scene: Scene; layout: Layout }): JSX.Element {
  const strokes = strokesOf(scene, layout);
  return (
    <svg width={layout.width} height={layout.height} aria-hidden="true">
      {['move', 'watch'].map((kind) => (
        <marker
          key={kind}
          id={`tip-${kind}`}
          class={kind}
          viewBox="0 0 10 10"
          refX="7"
          refY="5"
          orient="auto"
          markerWidth="11"
          markerHeight="11"
          markerUnits="userSpaceOnUse"
        >
          <path d="M0 0.5 10 5 0 9.5 2 5z" />
        </marker>
      ))}
      <g class="ground">
        {[...islandsOf(scene.topology.brokers)].flatMap((island) =>
          layout.sites.map((site) => (
            <Ground key={`${island} ${site.subnet}`} {...{ site, island, layout }} />
          )),
        )}
      </g>
      {strokes.map(({ key, kind, emphasis, path }) => (
        <path
          key={key}
          class={`stroke ${kind} ${emphasis}`}
          d={path}
          marker-end={kind === 'move' || kind === 'watch' ? `url(#tip-${kind})` : undefined}
        />
      ))}
      {strokes.map(
        ({ key, kind, emphasis, label }) =>
          label && (
            <g key={key} class={`label ${kind} ${emphasis}`} transform={`translate(${label.x} ${label.y})`}>
              <rect x={-label.width / 2} y={-9} width={label.width} height={18} rx={9} />
              <text>{label.text}</text>
            </g>
          ),
      )}
    </svg>
  );
}

interface MapProps {
  readonly scene: Scene;
  readonly onPick: (id: string | undefined) => void;
}

export function BrokerMap({ scene: given, onPick }: MapProps): JSX.Element {
  const [frame, width] = useWidth<HTMLDivElement>();
  const [pointed, setPointed] = useState<string>();
  const { brokers } = given.topology;
  const layout = useMemo(() => (width === 0 ? undefined : layOut(brokers, width)), [brokers, width]);
  const scene = { ...given, focus: pointed ?? given.focus };
  const islands = islandsOf(brokers);
  return (
    <div
      ref={frame}
      class={layout?.isDense ? 'map dense' : 'map'}
      onKeyDown={({ key }) => key === 'Escape' && onPick(undefined)}
    >
      {layout?.sites.map(({ subnet, box, brokers: own }) => (
        <div key={subnet} class="site" style={framed(box)}>
          <span>
            Subnet <bdi>{subnet}</bdi>
            {own.every(({ island }) => islands.has(island)) && <em>island</em>}
          </span>
        </div>
      ))}
      {layout && <Lines scene={scene} layout={layout} />}
      {layout?.sites.flatMap((site) =>
        site.brokers.map((broker) => (
          <Node
            key={broker.id}
            {...{ broker, scene, layout }}
            isPicked={broker.id === given.focus}
            isOnIsland={islands.has(broker.island)}
            onPick={() => onPick(broker.id === given.focus ? undefined : broker.id)}
            onPoint={setPointed}
          />
        )),
      )}
    </div>
  );
}

export function Legend({ scene: { topology, layer, recoveries } }: { scene: Scene }): JSX.Element {
  const isSparse = topology.links.length <= MOST_LABELLED_LINKS;
  const entries = {
    self: 'This broker',
    up:
      layer === 'links' &&
      topology.links.length > 0 &&
      (isSparse ? 'Link and round trip' : 'Link: pick a broker for round trips'),
    down:
      layer === 'links' &&
      topology.links.some(({ state }) => state === 'down') &&
      topology.brokers.some(({ running, absence }) => !running && absence !== 'away') &&
      'Lost link',
    move: layer === 'links' && recoveries.length > 0 && 'Recovery',
    watch: layer === 'scopes' && 'Watches',
    island: islandsOf(topology.brokers).size > 0 && 'Island, or down together',
    landmark: topology.brokers.some((broker) => broker.acting_landmark) && 'Landmark',
  };
  return (
    <ul class="legend" aria-label="Legend">
      {Object.entries(entries).map(
        ([kind, text]) =>
          text && (
            <li key={kind}>
              {kind === 'landmark' ? <Icon name="landmark" /> : <span class={`sample ${kind}`} />}
              {text}
            </li>
          ),
      )}
    </ul>
  );
}
