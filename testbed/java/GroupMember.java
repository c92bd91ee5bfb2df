import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.PrintWriter;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * {@code GroupMember BROKERS GROUP TOPIC [PROPERTY=VALUE]...} prints {@code PARTITION OFFSET [VALUE]}
 * for each record and then commits it, and {@code assigned [PARTITION]...} whenever what it owns changes.
 * It leaves the group when stdin ends or on SIGTERM.
 */
final class GroupMember implements ConsumerRebalanceListener {
    private static volatile boolean stopping;

    private final PrintWriter out = new PrintWriter(System.out, false, UTF_8);
    private final Map<TopicPartition, OffsetAndMetadata> uncommitted = new HashMap<>();
    private final Set<Integer> owned = new TreeSet<>();
    private final Consumer<String, String> consumer;

    private GroupMember(Consumer<String, String> consumer) {
        this.consumer = consumer;
    }

    public static void main(String[] args) {
        var closed = new CompletableFuture<Void>();
        Cli.onEndOfInput(() -> stopping = true);
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            stopping = true;
            closed.join();
        }));
        var text = new StringDeserializer();
        try (var consumer = new KafkaConsumer<>(config(args), text, text)) {
            new GroupMember(consumer).consume(args[2]);
        } finally {
            closed.complete(null);
        }
    }

    private static Map<String, Object> config(String[] args) {
        var config = new HashMap<String, Object>();
        config.put("bootstrap.servers", args[0]);
        config.put("group.id", args[1]);
        config.put("enable.auto.commit", "false");
        config.put("auto.offset.reset", "earliest");
        config.put("isolation.level", "read_committed");
        config.putAll(Cli.settings(args, 3));
        // A classic member learns of a rebalance from its heartbeat. Under KIP-848 the broker sets the pace.
        if (!"consumer".equals(config.get("group.protocol"))) {
            config.putIfAbsent("heartbeat.interval.ms", "300");
        }
        return config;
    }

    private void consume(String topic) {
        consumer.subscribe(List.of(topic), this);
        while (!stopping || !uncommitted.isEmpty()) {
            for (var record : consumer.poll(Duration.ofMillis(100))) {
                String value = record.value() == null ? "" : " " + record.value();
                String oneLine = value.replace("\n", "\\n").replace("\r", "\\r");
                out.println(record.partition() + " " + record.offset() + oneLine);
                var next = new OffsetAndMetadata(record.offset() + 1);
                uncommitted.put(new TopicPartition(topic, record.partition()), next);
            }
            out.flush();
            commit();
        }
    }

    private void commit() {
        if (uncommitted.isEmpty()) {
            return;
        }
        try {
            consumer.commitSync(uncommitted);
            uncommitted.clear();
        } catch (RebalanceInProgressException rebalancing) {
            // Tried again after the next poll, or before the partitions go.
        }
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        partitions.forEach(partition -> owned.add(partition.partition()));
        reportAssignment();
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        commit();
        onPartitionsLost(partitions);
    }

    @Override
    public void onPartitionsLost(Collection<TopicPartition> partitions) {
        uncommitted.keySet().removeAll(partitions);
        partitions.forEach(partition -> owned.remove(partition.partition()));
        reportAssignment();
    }

    private void reportAssignment() {
        out.print("assigned");
        owned.forEach(partition -> out.print(" " + partition));
        out.println();
        out.flush();
    }
}
