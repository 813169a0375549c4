/** Reads a request to a space from an AMQP message, and builds the reply in the protocol that the request used. */
import { Code, encodeValues, Property, Sections, values } from '../../../broker/codec/amqp10/index.ts';
import { queueOfAddress } from '../../../broker/codec/convert/index.ts';
import { Message, MessageFormat, NO_TTL } from '../../../broker/model/index.ts';
import { changeProperties, decodeProperties } from '../../../broker/codec/amqp091/index.ts';
import { bad, isObject, JSON_TYPE, jsonIn, type JsonObject, LIMITS } from '../model/index.ts';

const NO_BYTES = Buffer.alloc(0);

export class Envelope {
  /** The name of the queue for the reply, if the client wants one. */
  readonly replyTo: string | undefined;
  /** What to change in a 0-9-1 request's properties for its reply, which keeps the correlation id byte for byte. */
  private readonly replyChanges: Record<string, string | undefined> = {};
  private readonly fields: Sections['properties'] | undefined;

  constructor(private readonly request: Message) {
    if (request.format === MessageFormat.amqp091) {
      const properties = decodeProperties(request.properties);
      this.replyTo = properties.replyTo || undefined;
      for (const name in properties) if (name !== 'correlationId') this.replyChanges[name] = undefined;
      this.replyChanges.contentType = JSON_TYPE;
      return;
    }
    this.fields = new Sections(request.body).properties;
    const address = values.textOf(this.fields[Property.replyTo]);
    this.replyTo = address ? queueOfAddress(address) : undefined;
  }

  open(): JsonObject {
    const body = jsonIn(this.request, LIMITS.requestBytes);
    if (isObject(body)) return body;
    throw bad('a request is a JSON object, such as {"op": "take", "template": […]}');
  }

  reply(answer: object): Message {
    const { format } = this.request;
    const json = Buffer.from(JSON.stringify(answer));
    const message = (properties: Buffer, body: Buffer): Message =>
      new Message(format, '', this.replyTo ?? '', false, 0, NO_TTL, properties, body);
    if (this.fields === undefined)
      return message(changeProperties(this.request.properties, this.replyChanges), json);
    // Some 1.0 clients expect their correlation id back, and some their message id.
    const ids = [this.fields[Property.correlationId], this.fields[Property.messageId]];
    const fields = [];
    fields[Property.correlationId] = ids.find((id) => id !== undefined && id.type !== 'null');
    fields[Property.contentType] = values.symbol(JSON_TYPE);
    const properties = values.composite(Code.properties, Array.from(fields));
    return message(NO_BYTES, encodeValues(properties, values.described(Code.data, values.binary(json))));
  }
}
