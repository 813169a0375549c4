import { DecodeError, type Log, schema } from '../../../runtime/index.ts';
import type { Catalog } from '../../federation/index.ts';

/** One section of the catalog's values, decoded. */
export class Section<Value> {
  private readonly decoded = new Map<string, Value>();

  constructor(
    private readonly catalog: Catalog,
    private readonly log: Log,
    readonly name: string,
    private readonly codec: schema.Codec<Value>,
  ) {
    for (const [key] of catalog.values(name)) this.reload(key);
  }

  get entries(): ReadonlyMap<string, Value> {
    return this.decoded;
  }

  /** Undefined deletes. The change comes back through `reload`, as another broker's does. */
  set(key: string, value: Value | undefined): void {
    this.catalog.setValue(this.name, key, value === undefined ? undefined : schema.encode(this.codec, value));
  }

  reload(key: string): void {
    const encoded = this.catalog.value(this.name, key);
    this.decoded.delete(key);
    try {
      if (encoded !== undefined) this.decoded.set(key, schema.decode(this.codec, encoded));
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      this.log.warn(
        { section: this.name, key, reason: error.message },
        'ignoring a value of an unknown format',
      );
    }
  }
}
