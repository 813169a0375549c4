/** A session: its links by handle, its windows, and outcomes in both directions. It uses the client's numbers. */
import { Code } from '../../codec/amqp10/index.ts';
import { AckDeadlines } from '../../core/index.ts';
import { MANAGEMENT_ADDRESS } from './address.ts';
import { ConsumerLink } from './consumer-link.ts';
import { AmqpError, framingError, noTransactions, refusalOf } from './errors.ts';
import type { Frame } from './frame-reader.ts';
import { MAX_HANDLE } from './limits.ts';
import { FlowField, type Link, type LinkHost } from './link.ts';
import { ManagementPairs } from './management/index.ts';
import { Node } from './nodes.ts';
import { Outbox, type Sender } from './session-deliveries.ts';
import { actionOf, echoOf } from './outcomes.ts';
import type { LinkFlow, Windows } from './output.ts';
import type { Peer } from './peer.ts';
import { PublisherLink } from './publisher-link.ts';
import * as control from './rhea/index.ts';

const DispositionField = { fromReceiver: 0, first: 1, last: 2, settled: 3, state: 4 } as const;
/** Frames are handled as they are read, so the socket holds a publisher back and this window needn't. */
const INCOMING_WINDOW = 65_535;
const OUTGOING_WINDOW = 2 ** 31 - 1;

interface Attached {
  readonly link: Link;
  readonly node: Node;
}

/** Consecutive deliveries with one outcome, which go in one disposition. */
interface Run {
  readonly asReceiver: true;
  readonly first: number;
  last: number;
  readonly state: Buffer;
  readonly settled: boolean;
}

export class Session implements LinkHost {
  readonly outbox: Outbox;
  private readonly channel: number;
  /** `detached`: by the broker. The handle stays taken until the client's own detach. */
  private readonly links = new Map<number, Attached | 'detached'>();
  private readonly management: ManagementPairs;
  private nextIncomingId: number;
  private framesSinceFlow = 0;
  private run: Run | undefined = undefined;
  private ended = false;

  constructor(
    readonly peer: Peer,
    frame: Frame,
  ) {
    const begin = control.decodeBegin(frame);
    if (begin.answers)
      throw new AmqpError('amqp:illegal-state', 'a begin answers one that the broker never sent');
    this.channel = frame.channel;
    this.nextIncomingId = begin.nextOutgoingId;
    this.outbox = new Outbox(peer.output, frame.channel, peer.maxFrameBytes, begin.incomingWindow);
    if (peer.alarm?.unacked) this.outbox.budget = peer.alarm.unacked;
    this.outbox.deadlines = new AckDeadlines(peer.runtime.clock, peer.client, peer.consumerTimeoutMs, {
      awaited: () => this.outbox.awaited(),
      timedOut: ({ sender }, timeoutMs) => this.timeOut(sender, timeoutMs),
    });
    this.management = new ManagementPairs(peer);
    peer.output.raw(control.encodeBegin(this.channel, this.windows));
  }

  handle(frame: Frame): void {
    // After the broker's end, the client's frames mean nothing until its own.
    if (this.ended) return;
    if (frame.code === Code.transfer) this.onTransfer(frame);
    else if (frame.code === Code.disposition) this.onDisposition(frame);
    else if (frame.code === Code.flow) this.onFlow(frame);
    else if (frame.code === Code.attach) this.onAttach(control.decodeAttach(frame));
    else if (frame.code === Code.detach) this.onDetach(control.decodeDetach(frame));
    else this.end(undefined);
  }

  /** Gives back what its links hold, and sends nothing more. */
  release(): void {
    this.sendRun();
    this.ended = true;
    // A requeue mustn't find credit on the next link that is about to go.
    this.outbox.shut();
    this.outbox.deadlines?.stop();
    for (const handle of this.links.keys()) this.releaseLink(handle);
  }

  sendFlow(link: LinkFlow | undefined): void {
    this.framesSinceFlow = 0;
    this.peer.output.flow(this.channel, this.windows, link);
  }

  confirm(id: number, state: Buffer, settled: boolean): void {
    const { run } = this;
    // A run stops where ids wrap: few clients can read a range that crosses there.
    if (run?.state === state && run.settled === settled && id === run.last + 1) {
      run.last = id;
      return;
    }
    if (run === undefined) this.peer.output.beforeFlush(() => this.sendRun());
    this.sendRun();
    this.run = { asReceiver: true, first: id, last: id, state, settled };
  }

  detach(handle: number, error: AmqpError): void {
    if (this.ended || this.links.get(handle) === 'detached') return;
    this.closeLink(handle, true, error);
  }

  private get windows(): Windows {
    return {
      nextIncomingId: this.nextIncomingId,
      incomingWindow: INCOMING_WINDOW,
      nextOutgoingId: this.outbox.nextTransferId,
      outgoingWindow: OUTGOING_WINDOW,
    };
  }

  /** Ending the link puts all that it holds back in the queue. */
  private timeOut({ handle, queue }: Sender, timeoutMs: number): void {
    const { runtime, client } = this.peer;
    const fields = { vhost: client.vhost, queue, user: client.user.name, timeoutMs };
    runtime.log.warn(fields, 'ending a link whose consumer has not settled a delivery in time');
    const description = `a delivery was not settled within the consumer timeout of ${timeoutMs} ms`;
    this.detach(handle, new AmqpError('amqp:precondition-failed', description));
  }

  private onTransfer(frame: Frame): void {
    this.nextIncomingId = (this.nextIncomingId + 1) >>> 0;
    if (++this.framesSinceFlow > INCOMING_WINDOW / 2) this.sendFlow(undefined);
    const link = this.linkAt(frame.uint(0) ?? 0);
    if (link instanceof PublisherLink) link.transfer(frame);
    else if (link) this.end(new AmqpError('amqp:illegal-state', 'a transfer came on a link that receives'));
  }

  private onDisposition(frame: Frame): void {
    // A publisher's own settlement changes nothing: the broker keeps no state for it.
    if (!frame.flag(DispositionField.fromReceiver)) return;
    if (frame.kind(DispositionField.state) === Code.transactionalState) return this.end(noTransactions());
    const first = frame.uint(DispositionField.first) ?? 0;
    const last = frame.uint(DispositionField.last) ?? first;
    if (((last - first) | 0) < 0) {
      return this.end(
        new AmqpError('amqp:invalid-field', `a disposition runs backwards, from ${first} to ${last}`),
      );
    }
    const state = frame.fields[DispositionField.state];
    const action = actionOf(state);
    if (!frame.flag(DispositionField.settled)) {
      if (action === undefined) return;
      this.peer.output.disposition(this.channel, {
        asReceiver: false,
        first,
        last,
        settled: true,
        state: echoOf(state),
      });
    }
    this.outbox.settle(first, last, action);
  }

  private onFlow(frame: Frame): void {
    const handle = frame.uint(FlowField.handle);
    this.outbox.setWindow(frame.uint(FlowField.nextIncomingId), frame.uint(FlowField.incomingWindow) ?? 0);
    if (handle !== undefined) this.linkAt(handle)?.flow(frame);
    else if (frame.flag(FlowField.echo)) this.sendFlow(undefined);
    // Last, as the same frame may open the window and take a link's credit away.
    this.outbox.useRoom();
  }

  private onAttach(attach: control.Attach): void {
    const { handle } = attach;
    if (handle > MAX_HANDLE) throw framingError(`link handle ${handle} is over ${MAX_HANDLE}`);
    if (this.links.has(handle))
      return this.end(new AmqpError('amqp:session:handle-in-use', `handle ${handle} is in use`));
    const { output } = this.peer;
    const answered = this.openLink(attach).then(
      (attached) => {
        this.links.set(handle, attached);
        if (this.ended) return this.releaseLink(handle);
        output.raw(control.encodeAttach(this.channel, attach, attached.node));
        attached.link.start();
      },
      (error: unknown) => {
        if (this.ended) return;
        const refusal = refusalOf(error);
        output.raw(control.encodeAttach(this.channel, attach, undefined));
        this.closeLink(handle, true, refusal);
      },
    );
    this.peer.hold(answered);
  }

  private async openLink(attach: control.Attach): Promise<Attached> {
    const terminus = attach.node;
    if (terminus === 'coordinator') throw noTransactions();
    if (terminus === undefined && attach.clientReceives)
      throw new AmqpError('amqp:not-found', 'the link has no source');
    const asked = terminus ?? {
      address: undefined,
      dynamic: false,
      browses: false,
      defaultOutcome: undefined,
    };
    const manages = asked.address === MANAGEMENT_ADDRESS;
    const node = new Node(this.peer.client, asked);
    try {
      if (!attach.clientReceives) {
        const target = manages ? this.management.target(attach.name) : await node.openTarget();
        return { link: new PublisherLink(this, attach, target), node };
      }
      const link = new ConsumerLink(this, attach, asked);
      link.subscribed(
        manages ? this.management.source(attach.name, link) : await node.openSource(link, attach),
      );
      return { link, node };
    } catch (error) {
      await node.close();
      throw error;
    }
  }

  private onDetach({ handle, closed }: { handle: number; closed: boolean }): void {
    if (this.linkAt(handle)) this.closeLink(handle, closed, undefined);
    this.links.delete(handle);
  }

  /** Undefined if the link is detached, or if there is none, which ends the session. */
  private linkAt(handle: number): Link | undefined {
    const attached = this.links.get(handle);
    if (attached === undefined)
      this.end(new AmqpError('amqp:session:unattached-handle', `handle ${handle} has no link`));
    return typeof attached === 'object' ? attached.link : undefined;
  }

  private closeLink(handle: number, closed: boolean, error: AmqpError | undefined): void {
    this.sendRun();
    this.releaseLink(handle);
    this.peer.output.raw(control.encodeDetach(this.channel, handle, closed, error));
    // Its delivery may have been the one that others waited behind.
    this.peer.output.beforeFlush(() => this.outbox.useRoom());
  }

  private releaseLink(handle: number): void {
    const attached = this.links.get(handle);
    this.links.set(handle, 'detached');
    if (typeof attached !== 'object') return;
    attached.link.release();
    const deleted = attached.node.close();
    if (deleted) this.peer.hold(deleted);
  }

  private end(error: AmqpError | undefined): void {
    this.release();
    this.peer.output.raw(control.encodeEnd(this.channel, error));
  }

  private sendRun(): void {
    if (this.run !== undefined) this.peer.output.disposition(this.channel, this.run);
    this.run = undefined;
  }
}
