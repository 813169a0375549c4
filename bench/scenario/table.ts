import { parse, TomlError } from 'smol-toml';
import * as v from 'valibot';
import { SetupError } from '../../runtime/index.ts';
import { anObject } from '../../runtime/shapes/index.ts';
import { BadValue } from '../../runtime/units/index.ts';
import type { Read } from './units.ts';

type Path = readonly (string | number)[];
type Values = Readonly<Record<string, unknown>>;

interface Layer {
  readonly path: Path;
  readonly values: Values;
}

const KEY = String.raw`(?:"[^"]*"|'[^']*'|[\w-]+)`;
const DOTTED = String.raw`${KEY}(?:\s*\.\s*${KEY})*`;
const HEADER = new RegExp(String.raw`^\s*(\[\[?)\s*(${DOTTED})\s*\]`);
const ASSIGNMENT = new RegExp(String.raw`^\s*(${DOTTED})\s*=`);

const headerOf = (path: Path): string => path.filter((step) => typeof step === 'string').join('.');
const isTable = (value: unknown): value is Values => v.is(anObject, value);

/** The parser keeps no positions, so the line of each table and key is found by reading the text again. */
function linesOf(text: string): Map<string, number> {
  const lines = new Map<string, number>();
  const lastIndex = new Map<string, number>();
  const keysOf = (dotted: string): string[] =>
    Array.from(dotted.matchAll(new RegExp(KEY, 'g')), ([key]) => key.replace(/^["']|["']$/g, ''));
  let current: Path = [];
  for (const [at, line] of text.split('\n').entries()) {
    const [, brackets, header] = HEADER.exec(line) ?? [];
    const keys = keysOf(header ?? ASSIGNMENT.exec(line)?.[1] ?? '');
    const path = header === undefined ? [...current] : [];
    for (const [depth, key] of keys.entries()) {
      const id = JSON.stringify([...path, key]);
      path.push(key);
      if (brackets === '[[' && depth === keys.length - 1) lastIndex.set(id, (lastIndex.get(id) ?? -1) + 1);
      if (!lines.has(id)) lines.set(id, at + 1);
      if (lastIndex.has(id)) path.push(lastIndex.get(id) as number);
    }
    if (header === undefined) continue;
    current = path;
    lines.set(JSON.stringify(path), at + 1);
  }
  return lines;
}

/**
 * A table of a scenario file, perhaps with a variant's values laid over it. It remembers which keys were read, so that
 * `end` can refuse the others. Its errors name the line.
 */
export class ScenarioTable {
  private readonly asked = new Set<string>();

  private constructor(
    private readonly file: { readonly name: string; readonly lines: ReadonlyMap<string, number> },
    /** The first layer that has a key supplies its value. */
    private readonly layers: readonly Layer[],
    /** The path whose line an error names, if the key itself has no line. */
    private readonly place: Path,
  ) {}

  static parse(name: string, text: string): ScenarioTable {
    try {
      const values = parse(text);
      return new ScenarioTable({ name, lines: linesOf(text) }, [{ path: [], values }], []);
    } catch (error) {
      if (!(error instanceof TomlError)) throw error;
      const problem = error.message.split('\n')[0]?.replace('Invalid TOML document: ', '');
      const hint = /=\s*[^\s"'[{]*[a-zA-Z“”‘’]/.test(text.split('\n')[error.line - 1] ?? '')
        ? '; text and values with a unit need plain quotes, as in "10s"'
        : '';
      throw new SetupError(`${name} line ${error.line}: this is not TOML (${problem})${hint}`);
    }
  }

  get keys(): string[] {
    return [...new Set(this.layers.flatMap(({ values }) => Object.keys(values)))];
  }

  get<Value>(key: string, read: Read<Value>): Value | undefined {
    const layer = this.layerOf(key);
    if (layer === undefined) return undefined;
    try {
      return read(layer.values[key]);
    } catch (error) {
      if (!(error instanceof BadValue)) throw error;
      return this.fail(key, `${key} = ${JSON.stringify(layer.values[key]).slice(0, 100)} ${error.message}`);
    }
  }

  need<Value>(key: string, read: Read<Value>): Value {
    return this.get(key, read) ?? this.fail(key, `${key} is missing here`);
  }

  /** The table under a key, merged from all layers. */
  table(key: string): ScenarioTable {
    this.asked.add(key);
    const layers = this.layers
      .filter(({ values }) => Object.hasOwn(values, key))
      .map(({ path, values }) => {
        const inner = values[key];
        const own = [...path, key];
        if (isTable(inner)) return { path: own, values: inner };
        return this.failAt(own, `${key} must be one table: write it as [${headerOf(own)}]`);
      });
    return new ScenarioTable(this.file, layers, layers[0]?.path ?? this.place);
  }

  /** The list of tables under a key. */
  list(key: string): ScenarioTable[] {
    const layer = this.layerOf(key);
    if (layer === undefined) return [];
    const items = layer.values[key];
    const path = [...layer.path, key];
    if (!Array.isArray(items) || !items.every(isTable))
      return this.fail(key, `${key} must be a list of tables: start each with [[${headerOf(path)}]]`);
    return items.map(
      (values, at) => new ScenarioTable(this.file, [{ path: [...path, at], values }], [...path, at]),
    );
  }

  /** This table's values over those of another. */
  over(base: ScenarioTable): ScenarioTable {
    const place = this.layers.length > 0 ? this.place : base.place;
    return new ScenarioTable(this.file, [...this.layers, ...base.layers], place);
  }

  /** Refuses any key that wasn't read and isn't among `others`. `what` names the table in the error. */
  end(what: string, ...others: string[]): void {
    const known = [...new Set([...this.asked, ...others])];
    const stray = this.keys.find((key) => !known.includes(key));
    if (stray === undefined) return;
    this.fail(stray, `${JSON.stringify(stray)} is not a key of ${what}, which takes ${known.join(', ')}`);
  }

  fail(key: string, problem: string): never {
    return this.failAt([...(this.layerOf(key)?.path ?? this.place), key], problem);
  }

  private layerOf(key: string): Layer | undefined {
    const layer = this.layers.find(({ values }) => Object.hasOwn(values, key));
    this.asked.add(key);
    return layer;
  }

  private failAt(path: Path, problem: string): never {
    const prefixes = path.map((_, at) => JSON.stringify(path.slice(0, path.length - at)));
    const line = prefixes.map((id) => this.file.lines.get(id)).find((found) => found !== undefined) ?? 1;
    throw new SetupError(`${this.file.name} line ${line}: ${problem}`);
  }
}
