/**
 * Single-use secrets with which a new broker obtains the federation key. An invitation lives only in the memory of the
 * broker that made it. So no other broker, restart or restored disk can honour it twice, and it needs no wall clock.
 */
import { createHmac, timingSafeEqual } from 'node:crypto';
import type { Runtime } from '../../runtime/index.ts';
import type { BrokerId } from '../mesh.ts';
import type { Rejection } from '../wire.ts';

export const SECRET_BYTES = 16;
/** Used and expired invitations are kept too, so that a newcomer can be told why it is refused. */
const MAX_INVITATIONS = 256;

export interface Invitation {
  readonly secret: Buffer;
  /** What the newcomer is told beside the key. */
  readonly terms: (newcomer: BrokerId) => Buffer;
  readonly untilMs: number;
  usedBy?: BrokerId;
}

/** Proves knowledge of the secret. It covers both ids, which the transport has verified, so it can't be relayed. */
export function invitationProof(
  secret: Buffer,
  frame: 'knock' | 'admit',
  newcomer: BrokerId,
  inviter: BrokerId,
): Buffer {
  return createHmac('sha256', secret).update(`oigy ${frame}\0${newcomer}\0${inviter}\0`).digest();
}

export function isSameProof(given: Buffer, right: Buffer): boolean {
  return given.length === right.length && timingSafeEqual(given, right);
}

export class Invitations {
  private all: Invitation[] = [];

  constructor(
    private readonly runtime: Runtime,
    private readonly self: BrokerId,
  ) {}

  issue(validMs: number, terms: Invitation['terms']): Buffer {
    const secret = this.runtime.random.bytes(SECRET_BYTES);
    const untilMs = this.runtime.clock.now() + validMs;
    this.all = [...this.all.slice(1 - MAX_INVITATIONS), { secret, terms, untilMs }];
    return secret;
  }

  /** The newcomer that used one may ask again, as the answer can be lost. */
  redeem(newcomer: BrokerId, mac: Buffer): Invitation | Rejection {
    const invitation = this.all.find(({ secret }) =>
      isSameProof(mac, invitationProof(secret, 'knock', newcomer, this.self)),
    );
    if (invitation === undefined) return 'unknown';
    if ((invitation.usedBy ?? newcomer) !== newcomer) return 'used';
    if (this.runtime.clock.now() > invitation.untilMs) return 'expired';
    invitation.usedBy = newcomer;
    return invitation;
  }

  withdrawAll(): void {
    this.all = [];
  }
}
