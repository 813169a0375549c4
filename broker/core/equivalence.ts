/** Compares a repeated declare with the definition that exists, and refuses a difference in RabbitMQ's words. */
import type { Field, Table } from '../codec/amqp091/index.ts';
import { type BrokerError, invalid } from './errors.ts';
import { display, fingerprint, TYPE_NAMES } from './fields.ts';
import { describe, type Resource } from './names.ts';

type Property = string | boolean;

function inequivalent(resource: Resource, name: string, received: string, current: string): BrokerError {
  return invalid(
    `inequivalent arg '${name}' for ${describe(resource)}: received ${received} but current is ${current}`,
  );
}

export function checkSameProperty(of: Resource, name: string, received: Property, current: Property): void {
  if (received !== current) throw inequivalent(of, name, `'${received}'`, `'${current}'`);
}

function withType(field: Field | undefined): string {
  return field === undefined ? 'none' : `the value '${display(field)}' of type '${TYPE_NAMES[field.type]}'`;
}

export function checkSameArguments(
  resource: Resource,
  names: string[],
  received: Table,
  current: Table,
): void {
  for (const name of names) {
    const ours = current.get(name);
    const theirs = received.get(name);
    if ((ours && fingerprint(ours)) === (theirs && fingerprint(theirs))) continue;
    if (ours !== undefined && theirs !== undefined)
      throw inequivalent(resource, name, `'${display(theirs)}'`, `'${display(ours)}'`);
    throw inequivalent(resource, name, withType(theirs), withType(ours));
  }
}
