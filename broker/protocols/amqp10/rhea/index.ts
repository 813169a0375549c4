/** The only code of the server that knows rhea. */
export {
  type Attach,
  decodeAttach,
  encodeAttach,
  encodeBegin,
  encodeDetach,
  encodeEnd,
  type Terminus,
} from './control.ts';
export { RheaEndpoint, type EndpointOwner, type FailoverServer, type Mechanism } from './endpoint.ts';
