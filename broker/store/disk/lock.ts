/**
 * A directory's lock is a listening Unix socket inside it. The kernel stops answering when its process
 * ends in any way, and the socket is seen from every container that shares the directory. Each contender
 * listens first and looks for others second, so two can't both miss each other.
 */
import { randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readdir, rm } from 'node:fs/promises';
import { connect, createServer, type Server } from 'node:net';
import { join } from 'node:path';
import { realClock, SetupError, sleep } from '../../../runtime/index.ts';
import { codeOf } from './disk.ts';

const LOCK_NAME = /^lock-[0-9a-f]{12}$/;
/** A socket's whole path must fit in 104 bytes on macOS, and a longer one is cut without an error. */
const LONGEST_DIRECTORY_BYTES = 85;
/** Two that start at the same moment both step back, so each tries again after a random pause. */
const ATTEMPTS = 4;

function socketDirectory(directory: string, descriptor: number): string {
  if (Buffer.byteLength(directory) <= LONGEST_DIRECTORY_BYTES) return directory;
  if (process.platform === 'linux') return `/proc/self/fd/${descriptor}`;
  throw new SetupError(
    `The path of the data directory ${directory} is over ${LONGEST_DIRECTORY_BYTES} bytes: give --data a shorter one.`,
  );
}

async function answers(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    return codeOf(error) !== 'ECONNREFUSED' && codeOf(error) !== 'ENOENT';
  } finally {
    socket.destroy();
  }
}

/** Whether another process holds or wants the lock. It also removes the sockets of processes that have ended. */
async function hasRival(directory: string, ownName: string): Promise<boolean> {
  for (const name of await readdir(directory)) {
    if (name === ownName || !LOCK_NAME.test(name)) continue;
    if (await answers(join(directory, name))) return true;
    await rm(join(directory, name), { force: true });
  }
  return false;
}

function release(server: Server): Promise<void> {
  return new Promise((resolve) => server.close(() => resolve()));
}

async function tryLock(directory: string): Promise<Server | undefined> {
  const name = `lock-${randomBytes(6).toString('hex')}`;
  const server = createServer((socket) => socket.destroy()).unref();
  // A service must be able to try a socket that root has left behind. The directory keeps other users out.
  await once(server.listen({ path: join(directory, name), writableAll: true }), 'listening');
  // A failed accept costs nothing: the rival's connect has already succeeded.
  server.on('error', () => {});
  let won = false;
  try {
    won = !(await hasRival(directory, name));
  } finally {
    if (!won) await release(server);
  }
  return won ? server : undefined;
}

/** Returns the function that unlocks. `descriptor` is the open directory, and must stay open until then. */
export async function lockDirectory(directory: string, descriptor: number): Promise<() => Promise<void>> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    if (attempt > 0) await sleep(realClock, randomInt(5, 60));
    const server = await tryLock(socketDirectory(directory, descriptor));
    if (server !== undefined) return () => release(server);
  }
  throw new SetupError(
    `The data directory ${directory} is locked, in use by another broker: stop that one, or give this one its own with --data.`,
  );
}
