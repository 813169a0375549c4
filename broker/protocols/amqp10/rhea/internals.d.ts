// rhea's typings leave out its frame codec. This is the part of it that `control.ts` uses, as of 3.0.5.

declare module 'rhea/lib/frames.js' {
  type Build = (fields: Record<string, unknown>) => unknown;
  const frames: Record<'begin' | 'attach' | 'detach' | 'end', Build> & {
    read_frame(bytes: Buffer): { performative: unknown };
    write_frame(frame: unknown): Buffer;
    amqp_frame(channel: number, performative: unknown): unknown;
  };
  export default frames;
}

declare module 'rhea/lib/terminus.js' {
  const terminus: Record<
    'source' | 'target',
    (fields: Record<string, unknown>) => { described(): unknown }
  > & {
    unwrap(field: unknown): unknown;
  };
  export default terminus;
}
