/** The valibot schemas of the kinds of field that request bodies have, and the check that turns a mistake into a 400. */
import * as v from 'valibot';
import { checkShape } from '../../../runtime/shapes/index.ts';
import { type Body, HttpError } from '../route.ts';

export const text = v.optional(v.string());

/** Checks the fields that `entries` names, and returns them. Other fields are ignored, as in RabbitMQ. */
export function fieldsIn<Entries extends v.ObjectEntries>(
  body: Body,
  entries: Entries,
): v.InferOutput<v.ObjectSchema<Entries, undefined>> {
  return checkShape(v.object(entries), body, 'the body', (message) => new HttpError(400, message));
}

/** Returns one text field, or undefined if it was left out. */
export function textField(body: Body, name: string): string | undefined {
  return fieldsIn(body, { [name]: text })[name];
}
