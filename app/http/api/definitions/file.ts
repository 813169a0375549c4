/** Checks the outline of a definitions file. A file with a bad outline is refused before anything changes. */
import * as v from 'valibot';
import { anObject } from '../../../../runtime/shapes/index.ts';
import { closest } from '../../../settings/index.ts';
import { fieldsIn, textField } from '../../bodies/index.ts';
import { type Body, HttpError } from '../../route.ts';

/** The sections in the order of their import, each with the word for one of its entries. */
export const SECTIONS = {
  users: 'user',
  vhosts: 'vhost',
  // Topic permissions come before permissions, since a user who has only the latter may use any routing key.
  topic_permissions: 'topic permission',
  permissions: 'permission',
  policies: 'policy',
  exchanges: 'exchange',
  queues: 'queue',
  bindings: 'binding',
  parameters: 'parameter',
  global_parameters: 'global parameter',
} as const;
export type Section = keyof typeof SECTIONS;
export const SECTION_NAMES = Object.keys(SECTIONS) as Section[];

export type Entry = Body;

export function isEntry(value: unknown): value is Entry {
  return v.is(anObject, value);
}

export function refuse(reason: string): never {
  throw new HttpError(400, reason);
}

/** Returns the entry's text fields of these names, in their order. The entry is refused if it lacks one. */
export function required<const Names extends string[]>(
  entry: Entry,
  ...names: Names
): { [At in keyof Names]: string } {
  const values = names.map((name) => textField(entry, name) ?? refuse(`it has no ${name}`));
  return values as { [At in keyof Names]: string };
}

export function sectionsOf(file: Entry): Record<Section, Entry[]> {
  if (!SECTION_NAMES.some((name) => name in file))
    refuse(`these are no definitions: they have none of ${SECTION_NAMES.join(', ')}`);
  const lists = SECTION_NAMES.map((name) => {
    const list = fieldsIn(file, { [name]: v.nullish(v.array(v.unknown())) })[name] ?? [];
    const odd = list.findIndex((entry) => !isEntry(entry));
    if (odd >= 0) refuse(`entry ${odd + 1} of ${name} must be an object`);
    return [name, list];
  });
  return Object.fromEntries(lists) as Record<Section, Entry[]>;
}

/** Finds lists of entries under unknown names, such as a misspelt section, with the reason to report for each. */
export function unknownSections(file: Entry): [name: string, reason: string][] {
  return Object.entries(file)
    .filter(([name, value]) => !Object.hasOwn(SECTIONS, name) && Array.isArray(value) && value.some(isEntry))
    .map(([name]) => {
      const meant = closest(name, SECTION_NAMES);
      return [name, `there is no such section${meant === undefined ? '' : `: did you mean ${meant}?`}`];
    });
}
