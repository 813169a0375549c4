import type { Table } from '../../codec/amqp091/index.ts';
import { invalid } from '../errors.ts';
import { argumentsOf, display, fingerprint, TYPE_NAMES, textOf } from '../fields.ts';
import type { Router, Routing, Rule } from './router.ts';

const MATCH_MODES = ['all', 'any', 'all-with-x', 'any-with-x'];

interface Condition {
  readonly any: boolean;
  /** A header's name and the fingerprint of its value. Without a fingerprint, the header need only be there. */
  readonly terms: readonly { readonly name: string; readonly value: string | undefined }[];
}

export function checkHeadersBinding(table: Table): void {
  const mode = table.get('x-match');
  if (mode === undefined || MATCH_MODES.includes(textOf(mode) ?? '')) return;
  const problem =
    mode.type === 'S'
      ? `value <<"${display(mode)}">>; expected all, any, all-with-x, or any-with-x`
      : `type ${TYPE_NAMES[mode.type]} (value ${display(mode)}); expected longstr`;
  throw invalid(`Invalid x-match field ${problem}`);
}

function conditionOf(table: Table, ignored: readonly string[]): Condition {
  const mode = textOf(table.get('x-match')) ?? 'all';
  const terms = [...table]
    .filter(([name]) =>
      mode.endsWith('-with-x') ? name !== 'x-match' && !ignored.includes(name) : !name.startsWith('x-'),
    )
    .map(([name, field]) => ({ name, value: field.type === 'V' ? undefined : fingerprint(field) }));
  return { any: mode.startsWith('any'), terms };
}

function holds({ any, terms }: Condition, headers: ReadonlyMap<string, string>): boolean {
  for (const { name, value } of terms) {
    const found = value === undefined ? headers.has(name) : headers.get(name) === value;
    if (found === any) return any;
  }
  return !any;
}

/** Routes for a `headers` exchange: a binding matches if all, or any, of its arguments equal the message's headers. */
export class HeadersRouter<Bound extends Rule> implements Router<Bound> {
  readonly readsKey = false;
  private readonly conditions = new Map<Bound, Condition>();

  /** `ignored` are the binding arguments that features claim, which name no headers. */
  constructor(private readonly ignored: readonly string[] = []) {}

  add(binding: Bound): void {
    this.conditions.set(binding, conditionOf(argumentsOf(binding), this.ignored));
  }

  remove(binding: Bound): void {
    this.conditions.delete(binding);
  }

  route(_routingKey: string, routing: Routing<Bound>): void {
    if (this.conditions.size === 0) return;
    const headers = new Map<string, string>();
    for (const [name, field] of routing.headers()) headers.set(name, fingerprint(field));
    for (const [binding, condition] of this.conditions) {
      if (holds(condition, headers)) routing.matched(binding);
    }
  }
}
