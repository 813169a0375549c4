import { DecodeError, type Log, schema } from '../../../runtime/index.ts';
import type { Catalog } from '../../federation/index.ts';

/** The key of a value that several names identify, such as a vhost and a user. It is part of the stored format. */
export const keyOf = (...names: string[]): string => JSON.stringify(names);

/** A decoded copy of one section of the catalog's values, such as the users. Its owner calls `reload` on each change. */
export class Section<Value> {
  readonly entries = new Map<string, Value>();

  constructor(
    private readonly catalog: Catalog,
    private readonly log: Log,
    readonly name: string,
    private readonly codec: schema.Codec<Value>,
  ) {
    for (const [key] of catalog.values(name)) this.reload(key);
  }

  /** A value of undefined deletes the key. The change reaches `entries` through `reload`, as another broker's does. */
  set(key: string, value: Value | undefined): void {
    this.catalog.setValue(this.name, key, value === undefined ? undefined : schema.encode(this.codec, value));
  }

  reload(key: string): void {
    const encoded = this.catalog.value(this.name, key);
    this.entries.delete(key);
    try {
      if (encoded !== undefined) this.entries.set(key, schema.decode(this.codec, encoded));
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      const fields = { section: this.name, key, reason: error.message };
      this.log.warn(fields, 'ignoring a value of an unknown format');
    }
  }
}
