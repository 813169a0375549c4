import { Requests, type Runtime } from '../../runtime/index.ts';
import { type BrokerId, type Lane, type LaneHandler, type Mesh, Service } from '../../topology/index.ts';

const FRAME_BYTES = 256 * 1024;
const LONGEST_ANSWER_BYTES = 128 * 1024 * 1024;
/** How long a broker may be silent before its answer is given up. A lost broker is noticed sooner: its lanes close. */
const PATIENCE_MS = 15_000;

/** Asks one broker, which may be this one. Resolves with undefined if that broker doesn't answer. */
export type Ask<Given, Answer> = (broker: BrokerId, given: Given) => Promise<Answer | undefined>;

/**
 * The protocol by which the `Operator` asks other brokers. Each question opens a lane of its own and is one frame of
 * JSON. The answer is JSON in several frames, and an empty frame ends it. A broker closes the lane if it doesn't know
 * the topic. The topics' names and their JSON are part of the link format.
 */
export class Inquiries {
  private readonly topics = new Map<string, (given: never) => unknown>();
  private readonly requests: Requests<Buffer>;

  constructor(
    private readonly runtime: Runtime,
    private readonly mesh: Mesh,
  ) {
    this.requests = new Requests(runtime.clock);
    mesh.listen(Service.operator, (lane) => this.accept(lane));
  }

  /** Sets how this broker answers questions on a topic, and returns the function that asks them. */
  topic<Given, Answer>(
    topic: string,
    answer: (given: Given) => Answer | Promise<Answer>,
  ): Ask<Given, Answer> {
    this.topics.set(topic, answer);
    return async (broker, given) => {
      if (broker === this.mesh.self.id) return answer(given);
      const json = await this.request(broker, Buffer.from(JSON.stringify({ topic, given })));
      return json && (JSON.parse(json.toString()) as { answer: Answer }).answer;
    };
  }

  private request(broker: BrokerId, question: Buffer): Promise<Buffer | undefined> {
    const { requests } = this;
    return new Promise((resolve) => {
      const frames: Buffer[] = [];
      let bytes = 0;
      const id = requests.add(PATIENCE_MS, (answer) => {
        lane.close();
        resolve(answer);
      });
      const lane = this.mesh.open(broker, Service.operator, 'live', {
        onFrame(frame) {
          bytes += frame.length;
          frames.push(frame);
          if (bytes > LONGEST_ANSWER_BYTES) requests.reply(id, undefined);
          else if (frame.length === 0) requests.reply(id, Buffer.concat(frames));
          else requests.extend(id, PATIENCE_MS);
        },
        onDrain() {},
        onClose: () => requests.reply(id, undefined),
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
      const answerTo = this.topics.get(topic);
      if (answerTo === undefined) return lane.close();
      unsent = Buffer.from(JSON.stringify({ answer: await answerTo(given) }));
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
