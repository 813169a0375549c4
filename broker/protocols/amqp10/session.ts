/**
 * One 1.0 session. It attaches and detaches links, keeps the transfer windows, and carries outcomes in both directions.
 * The broker's side uses the same channel number and link handles as the client's.
 */
import { Code } from '../../codec/amqp10/index.ts';
import { AckDeadlines } from '../../core/index.ts';
import { MANAGEMENT_ADDRESS } from './address.ts';
import { ConsumerLink } from './consumer-link.ts';
import { AmqpError, framingError, noTransactions, refusalOf } from './errors.ts';
import type { Frame } from './frame-reader.ts';
import { MAX_HANDLE } from './limits.ts';
import { FlowField, type Link, type LinkHost } from './link.ts';
import { ManagementPairs } from './management/index.ts';
import { LinkNode } from './nodes.ts';
import { actionOf, echoOf } from './outcomes.ts';
import type { Disposition, LinkFlow, Windows } from './output.ts';
import { PublisherLink } from './publisher-link.ts';
import * as control from './rhea/index.ts';
import { SessionDeliveries, type Sender } from './session-deliveries.ts';
import type { SessionHost } from './session-host.ts';

const BeginField = { remoteChannel: 0, nextOutgoingId: 1, incomingWindow: 2 } as const;
const DetachField = { handle: 0, closed: 1 } as const;
const DispositionField = { fromReceiver: 0, first: 1, last: 2, settled: 3, state: 4 } as const;
/** The window can be wide: frames are handled as they are read, so it is the socket that holds a publisher back. */
const INCOMING_WINDOW = 65_535;
const OUTGOING_WINDOW = 2 ** 31 - 1;

interface Attached {
  readonly link: Link;
  readonly node: LinkNode;
}

export class Amqp10Session implements LinkHost {
  readonly deliveries: SessionDeliveries;
  private readonly channel: number;
  /** The links by handle. One that the broker has `detached` keeps its handle taken until the client's own detach. */
  private readonly links = new Map<number, Attached | 'detached'>();
  private readonly management: ManagementPairs;
  private nextIncomingId: number;
  private framesSinceFlow = 0;
  /** Confirms of consecutive deliveries with one outcome, which are collected to go in one disposition. */
  private run: Disposition | undefined = undefined;
  private ended = false;

  constructor(
    readonly connection: SessionHost,
    frame: Frame,
  ) {
    if (frame.fields[BeginField.remoteChannel]?.type === 'ushort')
      throw new AmqpError('amqp:illegal-state', 'a begin answers one that the broker never sent');
    this.channel = frame.channel;
    this.nextIncomingId = frame.uint(BeginField.nextOutgoingId) ?? 0;
    const window = frame.uint(BeginField.incomingWindow) ?? 0;
    this.deliveries = new SessionDeliveries(
      connection.output,
      frame.channel,
      connection.maxFrameBytes,
      window,
    );
    if (connection.alarm?.unacked) this.deliveries.budget = connection.alarm.unacked;
    this.deliveries.deadlines = new AckDeadlines(
      connection.runtime.clock,
      connection.client,
      connection.consumerTimeoutMs,
      {
        awaited: () => this.deliveries.awaited(),
        timedOut: ({ sender }, timeoutMs) => this.timeOut(sender, timeoutMs),
      },
    );
    this.management = new ManagementPairs(connection);
    connection.output.raw(control.encodeBegin(this.channel, this.windows));
  }

  handle(frame: Frame): void {
    // Once the broker has ended the session, the client's frames are ignored until its own `end`.
    if (this.ended) return;
    if (frame.code === Code.transfer) this.onTransfer(frame);
    else if (frame.code === Code.disposition) this.onDisposition(frame);
    else if (frame.code === Code.flow) this.onFlow(frame);
    else if (frame.code === Code.attach) this.onAttach(control.decodeAttach(frame));
    else if (frame.code === Code.detach) this.onDetach(frame);
    else this.end(undefined);
  }

  /** Releases all links, which requeues their deliveries. The session sends nothing afterwards. */
  release(): void {
    this.sendRun();
    this.ended = true;
    // Writing stops first, so that a requeued message isn't delivered to another link that is about to be released.
    this.deliveries.shut();
    this.deliveries.deadlines?.stop();
    for (const handle of this.links.keys()) this.releaseLink(handle);
  }

  sendFlow(link: LinkFlow | undefined): void {
    this.framesSinceFlow = 0;
    this.connection.output.flow(this.channel, this.windows, link);
  }

  confirm(id: number, state: Buffer, settled: boolean): void {
    const { run } = this;
    // A run stops where ids wrap: few clients can read a range that crosses there.
    if (run?.state === state && run.settled === settled && id === run.last + 1) {
      run.last = id;
      return;
    }
    if (run === undefined) this.connection.output.beforeFlush(() => this.sendRun());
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
      nextOutgoingId: this.deliveries.nextTransferId,
      outgoingWindow: OUTGOING_WINDOW,
    };
  }

  /** Detaches a link whose consumer timeout has passed, which requeues all of its deliveries. */
  private timeOut({ handle, queue }: Sender, timeoutMs: number): void {
    const { runtime, client } = this.connection;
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
      const description = `a disposition runs backwards, from ${first} to ${last}`;
      return this.end(new AmqpError('amqp:invalid-field', description));
    }
    const state = frame.fields[DispositionField.state];
    const action = actionOf(state);
    if (!frame.flag(DispositionField.settled)) {
      if (action === undefined) return;
      const echo = { asReceiver: false, first, last, settled: true, state: echoOf(state) };
      this.connection.output.disposition(this.channel, echo);
    }
    this.deliveries.settle(first, last, action);
  }

  private onFlow(frame: Frame): void {
    const handle = frame.uint(FlowField.handle);
    this.deliveries.setWindow(
      frame.uint(FlowField.nextIncomingId),
      frame.uint(FlowField.incomingWindow) ?? 0,
    );
    if (handle !== undefined) this.linkAt(handle)?.flow(frame);
    else if (frame.flag(FlowField.echo)) this.sendFlow(undefined);
    // Last, as the same frame may open the window and take a link's credit away.
    this.deliveries.useRoom();
  }

  private onAttach(attach: control.Attach): void {
    const { handle } = attach;
    if (handle > MAX_HANDLE) throw framingError(`link handle ${handle} is over ${MAX_HANDLE}`);
    if (this.links.has(handle))
      return this.end(new AmqpError('amqp:session:handle-in-use', `handle ${handle} is in use`));
    const { output } = this.connection;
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
    this.connection.hold(answered);
  }

  private async openLink(attach: control.Attach): Promise<Attached> {
    const terminus = attach.node;
    if (terminus === 'coordinator') throw noTransactions();
    if (terminus === undefined && attach.clientReceives)
      throw new AmqpError('amqp:not-found', 'the link has no source');
    const asked = terminus ?? { dynamic: false, browses: false };
    const manages = asked.address === MANAGEMENT_ADDRESS;
    const node = new LinkNode(this.connection.client, asked);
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

  private onDetach(frame: Frame): void {
    const handle = frame.uint(DetachField.handle) ?? 0;
    if (this.linkAt(handle)) this.closeLink(handle, frame.flag(DetachField.closed), undefined);
    this.links.delete(handle);
  }

  /** Returns undefined if the link is detached. A handle without any link ends the session. */
  private linkAt(handle: number): Link | undefined {
    const attached = this.links.get(handle);
    if (attached === undefined)
      this.end(new AmqpError('amqp:session:unattached-handle', `handle ${handle} has no link`));
    return typeof attached === 'object' ? attached.link : undefined;
  }

  private closeLink(handle: number, closed: boolean, error: AmqpError | undefined): void {
    this.sendRun();
    this.releaseLink(handle);
    this.connection.output.raw(control.encodeDetach(this.channel, handle, closed, error));
    // Other links' deliveries may have been waiting behind one of this link's.
    this.connection.output.beforeFlush(() => this.deliveries.useRoom());
  }

  private releaseLink(handle: number): void {
    const attached = this.links.get(handle);
    this.links.set(handle, 'detached');
    if (typeof attached !== 'object') return;
    attached.link.release();
    const deleted = attached.node.close();
    if (deleted) this.connection.hold(deleted);
  }

  private end(error: AmqpError | undefined): void {
    this.release();
    this.connection.output.raw(control.encodeEnd(this.channel, error));
  }

  private sendRun(): void {
    if (this.run !== undefined) this.connection.output.disposition(this.channel, this.run);
    this.run = undefined;
  }
}
