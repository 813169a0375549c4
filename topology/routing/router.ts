import type { Reader } from '../../runtime/index.ts';
import type { Link, Neighbours } from '../link/index.ts';
import { NO_TAG } from '../mesh.ts';
import { type Path, routedHeader } from '../framing.ts';
import { type FrameOf, type Packet, packet } from '../wire.ts';

/** Sends, relays and delivers packets. Each carries its sender's path, so none loops however views differ. */
export class Router {
  constructor(
    private readonly boot: number,
    private readonly neighbours: Neighbours,
    private readonly deliver: (header: FrameOf<'routed'>, content: Packet, payload: Buffer) => void,
  ) {}

  firstLink(path: Path): Link | undefined {
    return this.neighbours.carrier(path[1] as number);
  }

  /** For small packets, which go ahead of all lanes. Without a link, the packet is lost. */
  send(path: Path, content: Packet): void {
    this.firstLink(path)?.send(routedHeader({ path, urgency: 'control', tag: NO_TAG }, content));
  }

  onFrame(from: Link, header: FrameOf<'routed'>, rest: Reader, whole: Buffer): void {
    const { path } = header;
    const place = path.indexOf(this.boot);
    if (path[place - 1] !== from.boot) return;
    const next = path[place + 1];
    if (next === undefined) this.deliver(header, packet.read(rest), rest.raw(rest.remaining));
    else this.neighbours.carrier(next)?.scheduler.relay(header.urgency, header.tag, whole);
  }
}
