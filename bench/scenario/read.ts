/** Reads a whole scenario file, and merges each variant and the command line's overrides into it. */
import { messageOf, SetupError } from '../../runtime/index.ts';
import { readFault, readRandomFaults } from './faults.ts';
import { readFlow } from './flows.ts';
import { readLayout } from './layout.ts';
import type { BrokerSettings, DeadlineOf, Flow, Layout, Scenario, Variant } from './scenario.ts';
import { ScenarioTable } from './table.ts';
import { period, text, time, whole, word } from './units.ts';

/** The benchmark sets these itself, so a scenario may not. */
const OWN_SETTINGS = [
  'name',
  'data',
  'amqp',
  'http',
  'listen',
  'join',
  'advertise',
  'mdns',
  'key',
  'user',
  'password',
  'log-level',
];

/** What the command line changes in a scenario, and what the reader needs to know of the broker. */
export interface Overrides {
  readonly durationMs?: number | undefined;
  readonly seed?: number | undefined;
  readonly settings?: BrokerSettings | undefined;
  /** Throws if a broker wouldn't take this setting. */
  readonly checkSetting?: ((name: string, value: unknown) => void) | undefined;
  readonly deadlineOf?: DeadlineOf | undefined;
}

function check(name: string, value: unknown, { checkSetting }: Overrides): void {
  const plain = (given: string): string => given.toLowerCase().replace(/^oigy_|[-_ ]/g, '');
  if (OWN_SETTINGS.map(plain).includes(plain(name)))
    throw new SetupError(`the benchmark sets ${name} itself`);
  checkSetting?.(name, value);
}

/** Throws unless the benchmark's brokers may have the settings of the command line. */
export function checkOverrides(overrides: Overrides): void {
  for (const [name, value] of Object.entries(overrides.settings ?? {})) check(name, value, overrides);
}

function readSettings(table: ScenarioTable, overrides: Overrides): BrokerSettings {
  const entries = table.keys.map((name) => [name, table.get(name, (value) => value)] as const);
  for (const [name, value] of entries) {
    try {
      check(name, value, overrides);
    } catch (error) {
      table.fail(name, messageOf(error));
    }
  }
  return Object.fromEntries(entries);
}

function settingsByBroker(
  top: ScenarioTable,
  layout: Layout,
  overrides: Overrides,
): Map<string, BrokerSettings> {
  const shared = readSettings(top.table('settings'), overrides);
  const own = top.table('broker');
  const entries = layout.brokers.map((name): [string, BrokerSettings] => {
    const subnet = layout.subnetOf.get(name);
    const given = readSettings(own.table(name), overrides);
    return [name, { ...(subnet && { subnet }), ...shared, ...given, ...overrides.settings }];
  });
  own.end('[broker]');
  return new Map(entries);
}

/** A variant changes the flow of the same name, or adds one. */
function readFlows(
  base: ScenarioTable,
  variant: ScenarioTable | undefined,
  layout: Layout,
  { deadlineOf }: Overrides,
): Flow[] {
  const byName = (tables: readonly ScenarioTable[]): Map<string, ScenarioTable> => {
    const named = new Map<string, ScenarioTable>();
    for (const table of tables) {
      const name = table.get('name', word) ?? 'messages';
      if (named.has(name)) table.fail('name', `there are two flows named ${name}: give each its own name`);
      named.set(name, table);
    }
    return named;
  };
  const tables = byName(base.list('flow'));
  for (const [name, change] of byName(variant?.list('flow') ?? [])) {
    const before = tables.get(name);
    tables.set(name, before === undefined ? change : change.over(before));
  }
  return Array.from(tables, ([name, table]) => readFlow(table, name, layout, deadlineOf));
}

function readVariant(base: ScenarioTable, variant: ScenarioTable | undefined, overrides: Overrides): Variant {
  const top = variant?.over(base) ?? base;
  const ownMs = top.get('duration', period) ?? 10_000;
  const durationMs = overrides.durationMs ?? ownMs;
  const warmUpMs = top.get('warm-up', time) ?? Math.min(1000, durationMs / 5);
  const ownSeed = top.get('seed', whole(0, 2 ** 32)) ?? 1;
  const seed = overrides.seed ?? ownSeed;
  const drainMs = top.get('drain', period) ?? 15_000;
  const layout = readLayout(top.table('topology'));
  const settings = settingsByBroker(top, layout, overrides);
  const clients = top.table('clients');
  const idleConnections = clients.get('idle', whole(0, 50_000)) ?? 0;
  const churnPerSecond = clients.get('churn', whole(0, 1000)) ?? 0;
  clients.end('[clients]');
  const faults = [
    ...top.list('fault').map((table) => readFault(table, layout, durationMs)),
    ...readRandomFaults(top.table('random'), layout, seed, warmUpMs, durationMs),
  ].sort((a, b) => a.atMs - b.atMs);
  top.end('a scenario', 'title', 'flow', 'variant', ...(variant ? ['name'] : []));
  if (warmUpMs >= durationMs) top.fail('warm-up', `the warm-up of ${warmUpMs / 1000} s takes the whole run`);
  const name = variant?.need('name', word) ?? '';
  const flows = readFlows(base, variant, layout, overrides);
  const times = { durationMs, warmUpMs, drainMs };
  return { name, ...times, seed, layout, settings, flows, faults, idleConnections, churnPerSecond };
}

/** Throws a `SetupError` that names the line of the first mistake. */
export function readScenario(name: string, source: string, overrides: Overrides = {}): Scenario {
  checkOverrides(overrides);
  const base = ScenarioTable.parse(name, source.replace(/\r\n?/g, '\n'));
  if (base.keys.length === 0)
    throw new SetupError(`${name} is empty: oigy bench --show failover prints an example`);
  const title = base.get('title', text) ?? name;
  const tables = base.list('variant');
  const variants = (tables.length > 0 ? tables : [undefined]).map((each) =>
    readVariant(base, each, overrides),
  );
  const again = variants.findIndex(
    (each, at) => variants.findIndex((other) => other.name === each.name) < at,
  );
  tables[again]?.fail('name', 'there are two variants of this name');
  return { title, variants };
}
