/** Converts field tables and messages between the broker's types and the JSON of RabbitMQ's API. */
export { messageIn, propertiesFrom, propertiesToJson } from './messages.ts';
export { argumentsFromJson, argumentsToJson, tableToJson } from './tables.ts';
