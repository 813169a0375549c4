/**
 * Binary encodings built from parts, for link frames and stored records. A decoded value always has
 * its declared type, and decoding allocates in proportion to its input. Nothing is named on the wire:
 * the order of fields and of a union's variants is the format, so new variants go at the end.
 */
import { DecodeError, Reader, Writer } from './bytes.ts';

export interface Codec<Value> {
  write(writer: Writer, value: Value): void;
  read(reader: Reader): Value;
}

export type ValueOf<C> = C extends Codec<infer Value> ? Value : never;
type Fields = Record<string, Codec<unknown>>;
type Struct<F extends Fields> = { readonly [Name in keyof F]: ValueOf<F[Name]> };
type Variants = Record<string, Fields | Codec<{ readonly type: string }>>;
type Union<V extends Variants> = {
  [Type in keyof V]: V[Type] extends Fields ? { readonly type: Type } & Struct<V[Type]> : ValueOf<V[Type]>;
}[keyof V];

export const uint: Codec<number> = { write: (out, value) => out.uint(value), read: (input) => input.uint() };
export const float: Codec<number> = {
  write: (out, value) => out.float(value),
  read: (input) => input.float(),
};
export const text: Codec<string> = { write: (out, value) => out.text(value), read: (input) => input.text() };
/** A `text` that is likely to recur, such as a broker's id. Its decoded values share one string. */
export const name: Codec<string> = { write: (out, value) => out.text(value), read: (input) => input.name() };
export const bool: Codec<boolean> = {
  write: (out, value) => out.byte(value ? 1 : 0),
  read: (input) => input.byte() !== 0,
};
/** Decodes to a view of the input: copy it to keep it for long. */
export const bytes: Codec<Buffer> = {
  write: (out, value) => out.bytes(value),
  read: (input) => input.bytes(),
};

export function optional<Value>(codec: Codec<Value>): Codec<Value | undefined> {
  return {
    write(out, value) {
      bool.write(out, value !== undefined);
      if (value !== undefined) codec.write(out, value);
    },
    read: (input) => (bool.read(input) ? codec.read(input) : undefined),
  };
}

export function list<Item>(codec: Codec<Item>): Codec<readonly Item[]> {
  return {
    write(out, items) {
      out.uint(items.length);
      for (const item of items) codec.write(out, item);
    },
    read(input) {
      const length = input.uint();
      if (length > input.remaining)
        throw new DecodeError(`a list of ${length} items is longer than its frame`);
      const items: Item[] = [];
      while (items.length < length) items.push(codec.read(input));
      return items;
    },
  };
}

export function oneOf<const Name extends string>(...names: Name[]): Codec<Name> {
  return {
    write: (out, name) => out.uint(names.indexOf(name)),
    read(input) {
      const tag = input.uint();
      const name = names[tag];
      if (name === undefined) throw new DecodeError(`variant ${tag} is unknown`);
      return name;
    },
  };
}

/** Writes the fields in order. The fields of a union's variant are read into an object that has its `type`. */
function fieldsCodec(fields: Fields, type?: string): Codec<Record<string, unknown>> {
  const all = Object.entries(fields).map(([name, codec]) => ({ name, codec }));
  return {
    write(out, value) {
      for (const field of all) field.codec.write(out, value[field.name]);
    },
    read(input) {
      const value: Record<string, unknown> = type === undefined ? {} : { type };
      for (const field of all) value[field.name] = field.codec.read(input);
      return value;
    },
  };
}

export function struct<F extends Fields>(fields: F): Codec<Struct<F>> {
  return fieldsCodec(fields) as Codec<Struct<F>>;
}

/**
 * One of several structs, told apart by `type`. A variant is given by its fields, or where speed counts by a codec
 * of its own, which names them in code.
 */
export function union<V extends Variants>(variants: V): Codec<Union<V>> {
  const codecs = Object.entries(variants).map(([type, variant]) =>
    typeof variant.read === 'function' ? variant : fieldsCodec(variant as Fields, type),
  );
  const tags = new Map(Object.keys(variants).map((type, tag) => [type, tag]));
  return {
    write(out, value) {
      const tag = tags.get((value as { type: string }).type) as number;
      out.uint(tag);
      (codecs[tag] as Codec<unknown>).write(out, value);
    },
    read(input) {
      const tag = input.uint();
      const codec = codecs[tag] as Codec<unknown> | undefined;
      if (codec === undefined) throw new DecodeError(`variant ${tag} is unknown`);
      return codec.read(input) as Union<V>;
    },
  };
}

export function encode<Value>(codec: Codec<Value>, value: Value): Buffer {
  const out = new Writer();
  codec.write(out, value);
  return out.take();
}

/** Bytes after the value are ignored, so that a later version can append to a frame or record. */
export function decode<Value>(codec: Codec<Value>, encoded: Buffer): Value {
  return codec.read(new Reader(encoded));
}
