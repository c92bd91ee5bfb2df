import java.nio.ByteBuffer;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.ConcurrentMessageListenerContainer;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.MessageListener;

/** Spring Kafka's listener container with a thread per core, timed acks and payloads that are not copied. */
final class SpringDriver {
    public static void main(String[] args) throws Exception {
        var run = Run.parse(args);
        var properties = new ContainerProperties(run.topic());
        properties.setAckMode(ContainerProperties.AckMode.TIME);
        properties.setMessageListener(switch (run.workload()) {
            case "partition-empty" -> empty(run.meter());
            case "partition-json" -> json(run.meter());
            default -> throw new IllegalArgumentException("unknown workload " + run.workload());
        });
        var factory = new DefaultKafkaConsumerFactory<ByteBuffer, ByteBuffer>(
                run.consumerConfig(), ByteBufferDeserializer::new, ByteBufferDeserializer::new);
        var container = new ConcurrentMessageListenerContainer<>(factory, properties);
        container.setConcurrency(Math.min(Runtime.getRuntime().availableProcessors(), Loader.PARTITIONS));
        container.start();
        run.meter().reportAndExit();
    }

    private static MessageListener<ByteBuffer, ByteBuffer> empty(Meter meter) {
        return record -> meter.count(record.offset());
    }

    private static BatchMessageListener<ByteBuffer, ByteBuffer> json(Meter meter) {
        return records -> {
            for (var record : records) {
                // Uses the result, so that the JIT cannot drop it.
                if (Purchase.decode(record.value()).quantity > 0) {
                    meter.count(record.offset());
                }
            }
        };
    }
}
