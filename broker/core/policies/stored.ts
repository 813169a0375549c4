/** Policies as the catalog carries them. The codec and the sections' names are stored formats. */
import { DecodeError, schema } from '../../../runtime/index.ts';
import type { Catalog } from '../../federation/index.ts';
import { decodeTable } from '../../codec/amqp091/index.ts';
import { keyOf, type NameTest, nameTest } from '../access/index.ts';
import { BrokerError, unless } from '../errors.ts';
import { encodeArguments } from '../fields.ts';
import { type Policy, type PolicyKind, type PolicyTarget, TARGETS, targetsOf } from './keys.ts';

const { bytes, float, struct, text } = schema;

/** Each kind of policy is stored in the catalog section of that name. */
export const POLICY_KINDS: readonly PolicyKind[] = ['policies', 'operator-policies'];

/** An optional last field, which version 0.1 neither writes nor reads. */
const appendedText: schema.Codec<string | undefined> = {
  write: (out, value = '') => text.write(out, value),
  read: (input) => (input.remaining > 0 ? text.read(input) : undefined),
};

/**
 * `definition` is an encoded field table. Version 0.1 doesn't know all the keys that keep a policy off a type of
 * queue, so `narrowedApplyTo` leaves those types out for it.
 */
const policyCodec = struct({
  vhost: text,
  name: text,
  pattern: text,
  narrowedApplyTo: text,
  priority: float,
  definition: bytes,
  applyTo: appendedText,
});

export interface StoredPolicy extends Policy {
  readonly matches: NameTest;
  readonly targets: readonly PolicyTarget[];
}

/** A cache by the identity of the catalog's buffer. A changed policy has a new buffer, so no entry goes stale. */
const decoded = new WeakMap<Buffer, StoredPolicy | undefined>();

/** Unlike a permission's, a policy's empty pattern matches every name. */
export function policyPattern(pattern: string): NameTest {
  return nameTest(pattern || '.*');
}

function decode(value: Buffer): StoredPolicy | undefined {
  return unless([DecodeError, BrokerError], () => {
    const { narrowedApplyTo, applyTo = narrowedApplyTo, ...policy } = schema.decode(policyCodec, value);
    const definition = decodeTable(policy.definition);
    const [matches, targets] = [policyPattern(policy.pattern), targetsOf(applyTo, definition)];
    return { ...policy, applyTo, definition, matches, targets };
  });
}

/** The policies of a kind in all vhosts, without those that this version can't read. */
export function policiesIn(catalog: Catalog, kind: PolicyKind): StoredPolicy[] {
  return catalog.values(kind).flatMap(([, value]) => {
    if (!decoded.has(value)) decoded.set(value, decode(value));
    return decoded.get(value) ?? [];
  });
}

function narrowed({ applyTo, definition }: Policy): string {
  const targets = targetsOf(applyTo, definition);
  const [widest] = [...TARGETS].filter(([, each]) => each.every((target) => targets.includes(target)));
  return widest?.[0] ?? applyTo;
}

export function storePolicy(catalog: Catalog, policy: Policy, kind: PolicyKind = 'policies'): void {
  const definition = encodeArguments(policy.definition);
  const stored = { ...policy, narrowedApplyTo: narrowed(policy), definition };
  catalog.setValue(kind, keyOf(policy.vhost, policy.name), schema.encode(policyCodec, stored));
}

/** Returns whether the policy existed. */
export function removePolicy(catalog: Catalog, vhost: string, name: string, kind: PolicyKind): boolean {
  const existed = catalog.value(kind, keyOf(vhost, name)) !== undefined;
  catalog.setValue(kind, keyOf(vhost, name), undefined);
  return existed;
}
