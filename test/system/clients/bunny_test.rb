# frozen_string_literal: true

require 'bunny'
require 'minitest/autorun'
require 'securerandom'
require 'timeout'

class BunnyTest < Minitest::Test
  PATIENCE_S = 30

  def setup
    @connections = []
    @home, @publisher, @consumer = %w[HOME PUBLISHER CONSUMER].map { |role| connect(role).create_channel }
    @publisher.confirm_select
    @inbox = Thread::Queue.new
  end

  def teardown
    @connections.each(&:close)
  end

  def connect(role, **options)
    url = ENV.fetch("#{role}_URL")
    Bunny.new(url, automatically_recover: false, log_level: :fatal, **options).start.tap { @connections << _1 }
  end

  def new_name = "test-#{SecureRandom.uuid}"

  # Declared at the home, and given as the consumer sees it.
  def new_queue(arguments = {})
    @consumer.queue(@home.queue(new_name, durable: true, arguments: arguments).name, passive: true)
  end

  def publish(queue, *bodies, **properties)
    bodies.each { |body| @publisher.default_exchange.publish(body, routing_key: queue.name, **properties) }
    assert @publisher.wait_for_confirms
  end

  def subscribe(queue, **options)
    queue.subscribe(**options) { |*message| @inbox << message }
  end

  def receive = Timeout.timeout(PATIENCE_S) { @inbox.pop }

  def test_many_confirmed_messages_arrive_in_order
    queue = new_queue
    bodies = (1..500).map(&:to_s)
    publish(queue, *bodies, persistent: true)
    assert_equal 500, queue.message_count
    @consumer.prefetch(50, true)
    subscribe(queue, manual_ack: true)
    received = bodies.map do
      delivery, _, body = receive
      @consumer.ack(delivery.delivery_tag)
      body
    end
    assert_equal bodies, received
  end

  def test_properties_and_field_types
    headers = { 'text' => 'grüße'.b, 'float' => 1.25, 'large' => 2**40, 'time' => Time.at(1_600_000_000),
                'none' => nil, 'false' => false, 'list' => [1, 'two', { 'three' => 3 }] }
    properties = { headers: headers, type: 't', app_id: 'a', priority: 8, content_type: 'a/b', user_id: 'guest' }
    queue = new_queue
    publish(queue, 'x' * 300_000, **properties)
    delivery, received, body = queue.pop
    assert_equal [queue.name, 300_000], [delivery.routing_key, body.size]
    assert_equal properties, received.to_hash.slice(*properties.keys)
  end

  def test_returns
    exchange = @publisher.direct(new_name, auto_delete: true)
    exchange.on_return { |info, _, body| @inbox << [info.reply_code, info.reply_text, body] }
    exchange.publish('lost', mandatory: true)
    assert_equal [312, 'NO_ROUTE', 'lost'], receive
  end

  def test_transactions
    queue = new_queue
    channel = @publisher.connection.create_channel
    channel.tx_select
    %w[rollback commit].each do |ending|
      channel.basic_publish(ending, '', queue.name)
      channel.public_send("tx_#{ending}")
    end
    assert_equal ['commit', nil], Array.new(2) { queue.pop.last }
  end

  def test_a_retry_loop_counts_deaths
    waiting = new_name
    queue = new_queue('x-dead-letter-exchange' => '', 'x-dead-letter-routing-key' => waiting)
    back = { 'x-message-ttl' => 10, 'x-dead-letter-exchange' => '', 'x-dead-letter-routing-key' => queue.name }
    @publisher.queue(waiting, durable: true, arguments: back)
    subscribe(queue, manual_ack: true)
    publish(queue, 'again')
    2.times { @consumer.reject(receive.first.delivery_tag, false) }
    deaths = receive[1].headers['x-death'].map { |death| death.values_at('queue', 'reason', 'count') }
    assert_equal [[waiting, 'expired', 2], [queue.name, 'rejected', 2]], deaths
  end

  def test_priorities
    queue = new_queue('x-max-priority' => 10)
    [2, 9, 5].each { |priority| publish(queue, priority.to_s, priority: priority) }
    assert_equal %w[9 5 2], Array.new(3) { queue.pop.last }
  end

  def test_direct_reply_to
    queue = new_queue
    queue.subscribe { |_, request, body| @consumer.basic_publish(body.upcase, '', request.reply_to) }
    @publisher.basic_consume('amq.rabbitmq.reply-to', '', true) { |*, body| @inbox << body }
    publish(queue, 'hello', reply_to: 'amq.rabbitmq.reply-to')
    assert_equal 'HELLO', receive
  end

  def test_cancel_notification
    queue = new_queue
    consumer = subscribe(queue, on_cancellation: ->(cancel) { @inbox << cancel.consumer_tag })
    @publisher.queue_delete(queue.name)
    assert_equal consumer.consumer_tag, receive
  end

  def test_auto_delete
    name = @home.queue(new_name, auto_delete: true).name
    consumer = subscribe(@consumer.queue(name, passive: true))
    assert @publisher.connection.queue_exists?(name)
    consumer.cancel
    Timeout.timeout(PATIENCE_S) { sleep 0.01 while @publisher.connection.queue_exists?(name) }
  end

  def test_errors_become_the_matching_exceptions
    queue = new_queue
    private_queue = @home.temporary_queue
    fresh = -> { @publisher.connection.create_channel }
    assert_raises(Bunny::NotFound) { fresh.call.queue(new_name, passive: true) }
    assert_raises(Bunny::PreconditionFailed) { fresh.call.queue(queue.name, durable: false) }
    assert_raises(Bunny::ResourceLocked) { fresh.call.queue_purge(private_queue.name) }
    assert_raises(Bunny::AccessRefused) { fresh.call.exchange_delete('amq.topic') }
    assert_raises(Bunny::AuthenticationFailureError) do
      Bunny.new(ENV.fetch('HOME_URL').sub('guest:guest', 'guest:wrong'), log_level: :fatal).start
    end
  end

  def test_tuning
    connection = connect('HOME', heartbeat: 5, frame_max: 8192, channel_max: 10)
    assert_equal [5, 8192, 10], [connection.heartbeat, connection.frame_max, connection.channel_max]
    assert_predicate connection.create_channel(7), :open?
  end
end
