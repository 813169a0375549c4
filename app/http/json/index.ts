/** Converts field tables, messages and declarations between the broker's types and the JSON of RabbitMQ's API. */
export {
  exchangeIn,
  patternsIn,
  policyIn,
  queueIn,
  topicPermissionIn,
  userIn,
  vhostIn,
} from './declarations.ts';
export { argumentsFromJson, argumentsToJson, tableToJson } from './tables.ts';
export { messageIn, propertiesFrom, propertiesToJson } from './messages.ts';
export { fieldsIn, text, textField } from './fields.ts';
