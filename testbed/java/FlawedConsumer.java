import java.time.Duration;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * {@code FlawedConsumer BROKERS TOPIC GROUP early|late} prints each value, and commits before or after each
 * poll's records. It crashes once, in the middle of them, and then goes on from its commits.
 */
final class FlawedConsumer {
    public static void main(String[] args) {
        consume(args, true);
        consume(args, false);
    }

    private static void consume(String[] args, boolean crashes) {
        Map<String, Object> config = Map.of(
                "bootstrap.servers", args[0],
                "group.id", args[2],
                "enable.auto.commit", false,
                "auto.offset.reset", "earliest",
                "isolation.level", "read_committed");
        boolean early = args[3].equals("early");
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            var partitions = consumer.partitionsFor(args[1]).stream()
                    .map(info -> new TopicPartition(info.topic(), info.partition()))
                    .toList();
            consumer.assign(partitions);
            var ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(partition -> consumer.position(partition) < ends.get(partition))) {
                var records = consumer.poll(Duration.ofMillis(100));
                if (early) {
                    consumer.commitSync();
                }
                int handled = 0;
                for (var record : records) {
                    if (crashes && handled++ == 10) {
                        return;
                    }
                    System.out.println(record.value());
                }
                consumer.commitSync();
            }
        }
    }
}
