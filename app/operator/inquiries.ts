/**
 * One question and its answer on a lane of their own. The question is one frame of JSON. The answer is JSON in
 * frames, and an empty frame ends it. A broker that doesn't know the topic closes the lane.
 */
import type { Runtime } from '../../runtime/index.ts';
import { type BrokerId, type Lane, type LaneHandler, type Mesh, Service } from '../../topology/index.ts';

const FRAME_BYTES = 256 * 1024;
const LONGEST_ANSWER_BYTES = 128 * 1024 * 1024;
/** Of silence. A broker that is gone is noticed sooner, as its lanes close. */
const PATIENCE_MS = 15_000;

/** The names of the topics, and the JSON that they take and give, are part of the link protocol. */
type Topics = Record<string, (given: never) => unknown>;
type Answer<Of extends Topics, Topic extends keyof Of> = Awaited<ReturnType<Of[Topic]>> | undefined;

export class Inquiries<Of extends Topics> {
  constructor(
    private readonly runtime: Runtime,
    private readonly mesh: Mesh,
    private readonly topics: Of,
  ) {
    mesh.listen(Service.operator, (lane) => this.accept(lane));
  }

  /** Resolves with undefined if the broker doesn't answer. */
  async ask<Topic extends keyof Of & string>(
    broker: BrokerId,
    topic: Topic,
    given: Parameters<Of[Topic]>[0],
  ): Promise<Answer<Of, Topic>> {
    if (broker === this.mesh.self.id) return (await this.topics[topic]?.(given)) as Answer<Of, Topic>;
    const json = await this.exchange(broker, Buffer.from(JSON.stringify({ topic, given })));
    return json && (JSON.parse(json.toString()) as { answer: Answer<Of, Topic> }).answer;
  }

  private exchange(broker: BrokerId, question: Buffer): Promise<Buffer | undefined> {
    const { clock } = this.runtime;
    return new Promise((resolve) => {
      const frames: Buffer[] = [];
      let bytes = 0;
      const finish = (answer?: Buffer): void => {
        timer.cancel();
        lane.close();
        resolve(answer);
      };
      let timer = clock.after(PATIENCE_MS, finish);
      const lane = this.mesh.open(broker, Service.operator, 'live', {
        onFrame(frame) {
          bytes += frame.length;
          if (frame.length === 0) return finish(Buffer.concat(frames));
          if (bytes > LONGEST_ANSWER_BYTES) return finish();
          frames.push(frame);
          timer.cancel();
          timer = clock.after(PATIENCE_MS, finish);
        },
        onDrain() {},
        onClose: finish,
      });
      lane.send(question);
    });
  }

  private accept(lane: Lane): LaneHandler {
    let unsent: Buffer | undefined;
    const send = (): void => {
      while (unsent !== undefined) {
        const frame = unsent.subarray(0, FRAME_BYTES);
        unsent = frame.length === 0 ? undefined : unsent.subarray(FRAME_BYTES);
        if (!lane.send(frame)) return;
      }
    };
    const answer = async (question: Buffer): Promise<void> => {
      const { topic, given } = JSON.parse(question.toString()) as { topic: string; given: never };
      if (!Object.hasOwn(this.topics, topic)) return lane.close();
      unsent = Buffer.from(JSON.stringify({ answer: await this.topics[topic]?.(given) }));
      send();
    };
    return {
      onFrame: (frame) =>
        void answer(frame).catch((error: unknown) => {
          this.runtime.log.error({ error }, "could not answer an operator's question");
          lane.close();
        }),
      onDrain: send,
      onClose() {},
    };
  }
}
