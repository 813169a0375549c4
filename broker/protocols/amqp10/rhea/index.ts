/** The wrapper around the library rhea. No other code of the 1.0 server uses rhea directly. */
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
