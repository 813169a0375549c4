/** The only code of the server that knows rhea. */
export {
  type Attach,
  decodeAttach,
  decodeBegin,
  decodeDetach,
  encodeAttach,
  encodeBegin,
  encodeDetach,
  encodeEnd,
  type Terminus,
} from './control.ts';
export { Endpoint, type EndpointOwner, type FailoverServer, type Mechanism, type Open } from './endpoint.ts';
