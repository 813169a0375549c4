/** The JSON of the routes that exist for the console. The broker and the page both compile against these types. */
import type { Absence } from '../http/rows/index.ts';

/** A broker on the map. */
export interface BrokerRow {
  readonly id: string;
  readonly name: string;
  readonly running: boolean;
  readonly absence: Absence | null;
  readonly mobile: boolean;
  /** How long ago it became unreachable, if the answering broker saw that happen. */
  readonly lost_ms_ago: number | null;
  /** 0 for the brokers that can be reached. The others are grouped by the links that they last announced. */
  readonly island: number;
  readonly subnet: string;
  readonly zone: string;
  readonly being_drained: boolean;
  readonly amqp_address: string;
  readonly amqps_address: string | null;
  readonly hops: number | null;
  readonly round_trip_ms: number | null;
  readonly recovery: 'proposer' | 'landmark' | null;
  readonly acting_landmark: boolean;
  /** The ids of the brokers whose monitor scope it is in. */
  readonly watchers: readonly string[];
  /** How many queues and exchanges are homed on it. */
  readonly queues: number;
  readonly exchanges: number;
}

export interface LinkRow {
  readonly from: string;
  readonly to: string;
  /** `down` if its reachable end has given it up. `unknown` if nothing was heard of it since an end was lost. */
  readonly state: 'up' | 'down' | 'unknown';
  readonly round_trip_ms: number | null;
}

/** The answer of `/api/topology`. */
export interface TopologyView {
  readonly self: string;
  readonly brokers: readonly BrokerRow[];
  readonly links: readonly LinkRow[];
  /** The records of `/api/recoveries`, and how long ago each ended. */
  readonly recoveries: readonly { readonly id: string; readonly age_ms: number }[];
}

/** The user who is logged in to the console. */
export interface SessionUser {
  readonly name: string;
  readonly administrator: boolean;
  /** Whether it may see the brokers and their recoveries. */
  readonly monitor: boolean;
  /** Whether `oigy demo` serves the page. */
  readonly demo: boolean;
}

/** The page sends its half of the session in this header, and the browser the other half as a cookie. */
export const SESSION_HEADER = 'x-oigy-session';

/** Which of the demo's brokers run, and which links between them are cut. */
export interface DemoState {
  readonly brokers: readonly { readonly name: string; readonly running: boolean }[];
  readonly cuts: readonly (readonly [string, string])[];
}

/** Names the broker that the demo should pass a request on to. */
export const VIEWPOINT_HEADER = 'x-oigy-broker';
