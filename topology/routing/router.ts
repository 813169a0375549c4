import { type Reader, Writer } from '../../runtime/index.ts';
import type { Link } from '../link/link.ts';
import { NO_TAG } from '../mesh.ts';
import type { Neighbours } from '../link/neighbours.ts';
import { type FrameOf, linkFrame, type Packet, packet } from '../wire.ts';

/** Boot ids, from the sender to the receiver. */
export type Path = readonly number[];

/** A routed frame up to its payload. */
export function routedHeader(
  { urgency, path, tag }: Omit<FrameOf<'routed'>, 'type'>,
  content: Packet,
): Buffer {
  const out = new Writer();
  linkFrame.write(out, { type: 'routed', urgency, path, tag });
  packet.write(out, content);
  return out.take();
}

/** Carries packets along the path that their sender chose. So none loops, however views differ. */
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
    else this.neighbours.carrier(next)?.outbox.relay(header.urgency, header.tag, whole);
  }
}
