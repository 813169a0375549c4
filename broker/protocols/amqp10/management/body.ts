import type { Table } from '../../../codec/amqp091/index.ts';
import { type Entry, type Value, values } from '../../../codec/amqp10/index.ts';
import { tableOf } from '../../../codec/convert/index.ts';
import { RequestError } from './response.ts';

/** Reads the map in the body of a management request. An unknown key, or a value of the wrong type, is refused. */
export class RequestBody<Key extends string> {
  private readonly entries: readonly Entry[];

  constructor(body: Value | undefined, keys: readonly Key[]) {
    if (body?.type !== 'map')
      throw new RequestError(400, "the request's body must be a map in an amqp-value section");
    this.entries = body.value;
    for (const [key] of body.value) {
      const name = values.textOf(key);
      if (!keys.includes(name as Key))
        throw new RequestError(400, `'${name}' is not one of ${keys.join(', ')}`);
    }
  }

  flag(key: Key, byDefault: boolean): boolean {
    return this.field(key, 'boolean') ?? byDefault;
  }

  text(key: Key): string | undefined {
    return this.field(key, 'string');
  }

  table(key: Key): Table {
    return tableOf(this.field<readonly Entry[]>(key, 'map') ?? []);
  }

  private field<Held>(key: Key, type: Value['type']): Held | undefined {
    const field = values.lookUp(this.entries, key);
    if (field === undefined || field.type === 'null') return undefined;
    if (field.type !== type) throw new RequestError(400, `'${key}' must be a ${type}, not a ${field.type}`);
    return field.value as Held;
  }
}
