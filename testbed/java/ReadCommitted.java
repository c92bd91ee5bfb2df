import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.PrintWriter;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * {@code ReadCommitted BROKERS TOPIC...} prints {@code TOPIC PARTITION VALUE} for each committed record. It
 * reads to the end of the log as of its start, so it waits for the transactions that were open then.
 */
final class ReadCommitted {
    private static final Duration PATIENCE = Duration.ofMinutes(2);

    public static void main(String[] args) {
        var out = new PrintWriter(System.out, false, UTF_8);
        try (var all = consumer(args[0], "read_uncommitted");
                var committed = consumer(args[0], "read_committed")) {
            var partitions = Arrays.stream(args, 1, args.length)
                    .flatMap(topic -> all.partitionsFor(topic).stream())
                    .map(info -> new TopicPartition(info.topic(), info.partition()))
                    .toList();
            var ends = all.endOffsets(partitions);
            committed.assign(partitions);
            committed.seekToBeginning(partitions);
            var deadline = Instant.now().plus(PATIENCE);
            while (partitions.stream().anyMatch(partition -> committed.position(partition) < ends.get(partition))) {
                if (Instant.now().isAfter(deadline)) {
                    throw new IllegalStateException("a transaction is still open");
                }
                for (var record : committed.poll(Duration.ofMillis(20))) {
                    out.println(record.topic() + " " + record.partition() + " " + record.value());
                }
            }
        }
        out.flush();
    }

    private static KafkaConsumer<String, String> consumer(String brokers, String isolation) {
        Map<String, Object> config =
                Map.of("bootstrap.servers", brokers, "isolation.level", isolation, "fetch.max.wait.ms", "50");
        return new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
    }
}
