/** The one filter that the broker applies. A source's other filters are left out of the answer to its attach. */
import { type Value, values } from '../convert/index.ts';
import type { Message } from '../model/index.ts';
import { matcherOf, SelectorError } from '../selector/index.ts';
import { AmqpError } from './errors.ts';

const SELECTOR_NAME = 'apache.org:selector-filter:string';
const SELECTOR_CODE = 0x0000_468c_0000_0004n;

export interface SelectorFilter {
  /** The client's own name for it, and the form in which it wrote the descriptor. */
  readonly key: string;
  readonly descriptor: string | number;
  readonly text: string;
}

export function selectorIn(filters: Value | undefined): SelectorFilter | undefined {
  for (const [name, filter] of filters?.type === 'map' ? filters.value : []) {
    const key = values.textOf(name);
    if (key === undefined || filter.type !== 'described' || filter.value.type !== 'string') continue;
    const [descriptor, text] = [filter.descriptor.value, filter.value.value];
    if (descriptor === SELECTOR_NAME) return { key, descriptor, text };
    if (descriptor === SELECTOR_CODE) return { key, descriptor: Number(descriptor), text };
  }
  return undefined;
}

export function matcherFor({ text }: SelectorFilter): (message: Message) => boolean {
  try {
    return matcherOf(text);
  } catch (error) {
    if (!(error instanceof SelectorError)) throw error;
    throw new AmqpError('amqp:invalid-field', `invalid selector: ${error.message}`);
  }
}
