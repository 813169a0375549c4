/** Reads a scenario's `[topology]`: the brokers' names, and the links that its shape gives them. */
import { BadValue } from '../../runtime/units/index.ts';
import type { Conditions, Link } from '../cluster/index.ts';
import type { Layout } from './scenario.ts';
import type { ScenarioTable } from './table.ts';
import { bandwidth, oneOf, size, some, time, whole, word } from './units.ts';

const SHAPES = ['mesh', 'line', 'ring', 'tree', 'subnets'] as const;
const MAX_BROKERS = 250;

/** a to z, then aa, ab and so on. */
function nameAt(index: number): string {
  return (index < 26 ? '' : nameAt(Math.floor(index / 26) - 1)) + String.fromCharCode(97 + (index % 26));
}

function names(value: unknown): string[] {
  if (!Array.isArray(value))
    return Array.from({ length: whole(1, MAX_BROKERS)(value) }, (_, at) => nameAt(at));
  const given = some(word, 1, MAX_BROKERS)(value);
  if (new Set(given).size < given.length) throw new BadValue('names a broker twice');
  return given;
}

function meshOf(brokers: readonly string[]): Link[] {
  return brokers.flatMap((a, at) => brokers.slice(at + 1).map((b): Link => [a, b]));
}

/** Links each broker but the first to the broker whose index `parentOf` gives. */
function treeOf(brokers: readonly string[], parentOf: (index: number) => number): Link[] {
  return brokers.slice(1).map((name, at) => [brokers[parentOf(at + 1)] as string, name]);
}

function linksOf(
  shape: (typeof SHAPES)[number],
  brokers: readonly string[],
  subnets: readonly string[][],
): Link[] {
  const line = treeOf(brokers, (at) => at - 1);
  switch (shape) {
    case 'mesh':
      return meshOf(brokers);
    case 'line':
      return line;
    case 'ring':
      return brokers.length < 3 ? line : [...line, [brokers.at(-1) as string, brokers[0] as string]];
    case 'tree':
      return treeOf(brokers, (at) => (at - 1) >> 1);
    case 'subnets':
      // The first two brokers of each subnet are its backbone.
      return [
        ...subnets.flatMap(meshOf),
        ...[0, 1].flatMap((at) => meshOf(subnets.flatMap((each) => each[at] ?? []))),
      ];
  }
}

/** Reads the keys that `[topology]` shares with faults. The result has only those that are given. */
export function readConditions(table: ScenarioTable, wanted: 'delay' | 'throttle'): Partial<Conditions> {
  const given =
    wanted === 'delay'
      ? { delayMs: table.get('delay', time), jitterMs: table.get('jitter', time) }
      : {
          bytesPerSecond: table.get('bandwidth', bandwidth),
          bufferBytes: table.get('buffer', size(1500, 1e8)),
        };
  return Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
}

export function readLayout(table: ScenarioTable): Layout {
  const brokers = table.get('brokers', names) ?? names(1);
  const shape = table.get('shape', oneOf(SHAPES)) ?? 'mesh';
  const count = shape === 'subnets' ? (table.get('subnets', whole(1, brokers.length)) ?? 2) : 0;
  const subnets = Array.from({ length: count }, (_, subnet) =>
    brokers.filter((_, at) => Math.floor((at * count) / brokers.length) === subnet),
  );
  const conditions = { ...readConditions(table, 'delay'), ...readConditions(table, 'throttle') };
  table.end(`[topology] of shape ${shape}`);
  return {
    brokers,
    links: linksOf(shape, brokers, subnets),
    subnetOf: new Map(subnets.flatMap((members, at) => members.map((name) => [name, `s${at + 1}`]))),
    conditions,
    isMesh: shape === 'mesh',
  };
}
