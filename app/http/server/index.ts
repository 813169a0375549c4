/** The HTTP server: connection limits, logins and sessions, request bodies, and the console's files. */
export { type Api, ApiServer, respond, sessionsOf } from './server.ts';
export { isPagePath, servePage } from './page.ts';
export { readObject, requesterOf } from './request.ts';
export { Sessions, type Standing } from './sessions.ts';
