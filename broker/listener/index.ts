/** The port that clients connect to. A socket's first bytes say which of the two protocols it speaks. */
export { type ClientListener, listenForClients, type ListenOptions } from './listen.ts';
