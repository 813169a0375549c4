/** Who is there and how far: links, pings, distance vectors, routes, and sessions with lanes. */
export * from './mesh.ts';
