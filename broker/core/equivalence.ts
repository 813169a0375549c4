/** Compares a repeated declare with the definition that exists, and refuses a difference in RabbitMQ's words. */
import type { Field, Table } from '../codec/amqp091/index.ts';
import { type BrokerError, invalid } from './errors.ts';
import { display, fingerprint, TYPE_NAMES } from './fields.ts';
import { describe, type Resource } from './names.ts';

function inequivalent(resource: Resource, name: string, received: string, current: string): BrokerError {
  return invalid(
    `inequivalent arg '${name}' for ${describe(resource)}: received ${received} but current is ${current}`,
  );
}

export function checkSameProperty<Value>(resource: Resource, name: string, received: Value, current: Value) {
  if (received !== current)
    throw inequivalent(resource, name, `'${String(received)}'`, `'${String(current)}'`);
}

function withType(field: Field | undefined): string {
  return field === undefined ? 'none' : `the value '${display(field)}' of type '${TYPE_NAMES[field.type]}'`;
}

export function checkSameArguments(resource: Resource, names: string[], received: Table, current: Table) {
  for (const name of names) {
    const ours = current.get(name);
    const theirs = received.get(name);
    if ((ours && fingerprint(ours)) === (theirs && fingerprint(theirs))) continue;
    if (ours !== undefined && theirs !== undefined)
      throw inequivalent(resource, name, `'${display(theirs)}'`, `'${display(ours)}'`);
    throw inequivalent(resource, name, withType(theirs), withType(ours));
  }
}
