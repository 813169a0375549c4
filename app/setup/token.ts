/** The formats of an invitation: the token that people pass on, and the terms that come with the key in return. */
import { SetupError, schema } from '../../runtime/index.ts';
import { type Authority, authorityCodec } from '../authority/index.ts';
import { linkAddress } from '../settings/index.ts';

const MAX_ADDRESSES = 8;
const TOKEN = /^oigy-([\da-f]{32})@(.+:\d+|(?:.+,)?wss?:\/\/[^,]+)$/i;

export interface Token {
  readonly secret: Buffer;
  /** Where the inviting broker listens. They stay readable in the token, so that a user can correct one behind NAT. */
  readonly addresses: readonly string[];
}

export function formatToken({ secret, addresses }: Token): string {
  return `oigy-${secret.toString('hex')}@${addresses.slice(0, MAX_ADDRESSES).join(',')}`;
}

/** Reads a token, even one that was typed in capitals, wrapped by a terminal, or pasted with quotes. */
export function parseToken(text: string): Token {
  const [, digits, rest = ''] = TOKEN.exec(text.replace(/[\s'"`]/g, '')) ?? [];
  const addresses = rest.split(',');
  if (digits === undefined || addresses.length > MAX_ADDRESSES)
    throw new SetupError(
      'that is not a whole token: oigy invite prints "oigy-", 32 hex digits, "@" and HOST:PORT',
    );
  return {
    secret: Buffer.from(digits, 'hex'),
    addresses: addresses.map((each) => linkAddress("the token's address", each)),
  };
}

const { list, struct, text, uint } = schema;
/** The settings that brokers should share, and the names that are taken. New fields go after the authority. */
const shared = struct({ inviter: text, recovery: text, proposers: uint, subnet: text, names: list(text) });
/** An inviter of version 0.1.0 sends no authority. */
export type Terms = schema.ValueOf<typeof shared> & { readonly authority: Authority | undefined };

const terms: schema.Codec<Terms> = {
  write(out, value) {
    shared.write(out, value);
    if (value.authority !== undefined) authorityCodec.write(out, value.authority);
  },
  read: (input) => ({
    ...shared.read(input),
    authority: input.remaining > 0 ? authorityCodec.read(input) : undefined,
  }),
};

export function encodeTerms(value: Terms): Buffer {
  return schema.encode(terms, value);
}

export function decodeTerms(encoded: Buffer): Terms {
  return schema.decode(terms, encoded);
}
