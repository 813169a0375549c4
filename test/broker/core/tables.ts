const field = (value) =>
  typeof value === 'string' ? { type: 'S', value: Buffer.from(value) } : { type: 'I', value };

/** A field table of strings and integers. */
export const tableOf = (values) =>
  new Map(Object.entries(values).map(([name, value]) => [name, field(value)]));
