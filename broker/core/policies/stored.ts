/** Policies as the catalog carries them. The codec and the section's name are stored formats. */
import { DecodeError, schema } from '../../../runtime/index.ts';
import type { Catalog } from '../../federation/index.ts';
import { decodeTable, encodeTable } from '../../table/index.ts';
import { type NameTest, nameTest } from '../access/pattern.ts';
import { BrokerError } from '../api.ts';
import type { Policy } from '../management.ts';

const { bytes, float, struct, text } = schema;

export const POLICIES = 'policies';

/** `definition` is an encoded field table. */
const policyCodec = struct({
  vhost: text,
  name: text,
  pattern: text,
  applyTo: text,
  priority: float,
  definition: bytes,
});

export interface StoredPolicy extends Policy {
  readonly matches: NameTest;
}

/** By the catalog's own buffer, so that nothing has to be told of a change. */
const decoded = new WeakMap<Buffer, StoredPolicy | undefined>();

function policyKey(vhost: string, name: string): string {
  return JSON.stringify([vhost, name]);
}

/** Unlike a permission's, a policy's empty pattern matches every name. */
export function policyPattern(pattern: string): NameTest {
  return nameTest(pattern || '.*');
}

function decode(value: Buffer): StoredPolicy | undefined {
  try {
    const policy = schema.decode(policyCodec, value);
    return { ...policy, definition: decodeTable(policy.definition), matches: policyPattern(policy.pattern) };
  } catch (error) {
    if (error instanceof DecodeError || error instanceof BrokerError) return undefined;
    throw error;
  }
}

/** Without those that this version can't read. */
export function policiesIn(catalog: Catalog): StoredPolicy[] {
  return catalog.values(POLICIES).flatMap(([, value]) => {
    if (!decoded.has(value)) decoded.set(value, decode(value));
    return decoded.get(value) ?? [];
  });
}

export function storePolicy(catalog: Catalog, policy: Policy): void {
  const encoded = schema.encode(policyCodec, { ...policy, definition: encodeTable(policy.definition) });
  catalog.setValue(POLICIES, policyKey(policy.vhost, policy.name), encoded);
}

/** Returns whether there was one. */
export function removePolicy(catalog: Catalog, vhost: string, name: string): boolean {
  const existed = catalog.value(POLICIES, policyKey(vhost, name)) !== undefined;
  catalog.setValue(POLICIES, policyKey(vhost, name), undefined);
  return existed;
}
