import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { startRabbitMq } from '../../../bench/rabbitmq/server.ts';

/**
 * AMQP has no barrier for RabbitMQ: a passive declare overtakes the publishes in a queue's mailbox. So a
 * process in its VM answers each byte once no other process can run or is doing I/O. With one scheduler,
 * nothing moves while it looks.
 */
const idleProbe = (port: number) => `
  spawn(fun() ->
    {ok, Socket} = gen_tcp:connect({127,0,0,1}, ${port}, [{active, false}, {nodelay, true}]),
    Idle = fun Look(0) -> ok;
               Look(Left) ->
                 erlang:yield(),
                 case erlang:statistics(total_active_tasks_all) of
                   1 -> Look(Left - 1);
                   _ -> timer:sleep(1), Look(3)
                 end
           end,
    Serve = fun Next() ->
              {ok, Byte} = gen_tcp:recv(Socket, 1), Idle(3), gen_tcp:send(Socket, Byte), Next()
            end,
    Serve()
  end)`;

export interface Reference {
  readonly port: number;
  /** Resolves once RabbitMQ has done all that follows from what it has read. */
  idle(): Promise<void>;
  close(): Promise<void>;
}

export async function startReference(): Promise<Reference> {
  const server = createServer({ noDelay: true }).listen(0, '127.0.0.1').unref();
  await once(server, 'listening');
  const connected = once(server, 'connection');
  const probe = idleProbe((server.address() as AddressInfo).port).replaceAll(/\s+/g, ' ');
  const rabbit = await startRabbitMq({
    configuration: ['log.file.level = critical'],
    erlangArguments: ['+S', '1:1', '+sbwt', 'none', '+sbwtdcpu', 'none', '+sbwtdio', 'none', '-eval', probe],
  });
  const [socket] = await connected;
  server.close();
  return {
    port: rabbit.amqpPort,
    async idle() {
      socket.write('?');
      await once(socket, 'data');
    },
    close() {
      socket.destroy();
      return rabbit.close();
    },
  };
}
