/** Checks the field types of each kind of frame, so that neither rhea nor a session meets a value of the wrong type. */
import { DecodeError, isText } from '../../../runtime/index.ts';
import { Code, codeOf, type Value } from '../../codec/amqp10/index.ts';

/** `symbols` is a symbol or an array of them. */
type FieldType = Value['type'] | 'symbols';

interface Shape {
  readonly name: string;
  readonly fields: readonly { readonly type: FieldType; readonly required: boolean }[];
}

/** The types of each list's fields, in order. A type that ends in `!` marks a required field. */
const FIELD_TYPES: Partial<Record<keyof typeof Code, string>> = {
  saslInit: 'symbol! binary string',
  saslResponse: 'binary!',
  open: 'string! string uint ushort uint symbols symbols symbols symbols map',
  begin: 'ushort uint! uint! uint! uint symbols symbols map',
  attach: 'string! uint! boolean! ubyte ubyte described described map boolean uint ulong symbols symbols map',
  flow: 'uint uint! uint! uint! uint uint uint uint boolean boolean map',
  transfer: 'uint! uint binary uint boolean boolean ubyte described boolean boolean boolean',
  disposition: 'boolean! uint! uint boolean described boolean',
  detach: 'uint! boolean described',
  end: 'described',
  close: 'described',
  error: 'symbol! string map',
  source: 'string uint symbol uint boolean map symbol map described symbols symbols',
  target: 'string uint symbol uint boolean map symbols',
  modified: 'boolean boolean map',
};

const SHAPES = new Map<number, Shape>(
  Object.entries(FIELD_TYPES).map(([name, types]) => [
    Code[name as keyof typeof Code],
    {
      name,
      fields: types
        .split(' ')
        .map((type) => ({ type: type.replace('!', '') as FieldType, required: type.endsWith('!') })),
    },
  ]),
);

/** Checks a described list and those in its fields. One of an unknown kind passes. Throws a `DecodeError`. */
export function checkShape(code: number, values: readonly Value[]): void {
  const shape = SHAPES.get(code);
  if (shape === undefined) return;
  let index = 0;
  for (const { type, required } of shape.fields) {
    const value = values[index++];
    if (value === undefined || value.type === 'null') {
      if (required) throw new DecodeError(`field ${index} of ${shape.name} is missing`);
    } else if (!hasType(value, type)) {
      throw new DecodeError(`field ${index} of ${shape.name} is a ${value.type}, not a ${type}`);
    } else if (value.type === 'string' && !isText(value.value)) {
      throw new DecodeError(`field ${index} of ${shape.name} is not UTF-8`);
    } else if (value.type === 'described') {
      if (value.value.type !== 'list') throw new DecodeError(`field ${index} of ${shape.name} is not a list`);
      checkShape(codeOf(value.descriptor), value.value.value);
    }
  }
}

function hasType(value: Value, type: FieldType): boolean {
  if (type !== 'symbols') return value.type === type;
  return (
    value.type === 'symbol' || (value.type === 'array' && (value.of === 'symbol' || value.value.length === 0))
  );
}
