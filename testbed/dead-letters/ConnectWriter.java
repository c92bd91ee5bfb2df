import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.connect.runtime.ConnectMetrics;
import org.apache.kafka.connect.runtime.SinkConnectorConfig;
import org.apache.kafka.connect.runtime.errors.DeadLetterQueueReporter;
import org.apache.kafka.connect.runtime.errors.ErrorHandlingMetrics;
import org.apache.kafka.connect.runtime.errors.ProcessingContext;
import org.apache.kafka.connect.runtime.errors.RetryWithToleranceOperator;
import org.apache.kafka.connect.runtime.errors.Stage;
import org.apache.kafka.connect.runtime.errors.ToleranceType;
import org.apache.kafka.connect.runtime.standalone.StandaloneConfig;
import org.apache.kafka.connect.storage.StringConverter;
import org.apache.kafka.connect.util.ConnectorTaskId;

/** The error handling of a sink task of the connector {@code loader}, without a worker around it. */
final class ConnectWriter {
    private ConnectWriter() {}

    static void start(String brokers, String topic) {
        var worker = new StandaloneConfig(Map.of(
                "bootstrap.servers", brokers,
                "key.converter", StringConverter.class.getName(),
                "value.converter", StringConverter.class.getName(),
                "offset.storage.file.filename", "unused"));
        var connector = new SinkConnectorConfig(null, Map.of(
                "name", "loader",
                "connector.class", "unused",
                "errors.deadletterqueue.topic.name", topic + "-dlt",
                "errors.deadletterqueue.context.headers.enable", "true"));
        Map<String, Object> client = Map.of(
                "bootstrap.servers", brokers,
                "auto.offset.reset", "earliest",
                "key.serializer", ByteArraySerializer.class,
                "value.serializer", ByteArraySerializer.class);
        var task = new ConnectorTaskId("loader", 0);
        var metrics = new ErrorHandlingMetrics(task, new ConnectMetrics("worker", worker, Time.SYSTEM, "cluster"));
        var operator = new RetryWithToleranceOperator<ConsumerRecord<byte[], byte[]>>(
                0, 0, ToleranceType.ALL, Time.SYSTEM, metrics);
        operator.reporters(List.of(DeadLetterQueueReporter.createAndSetup(client, task, connector, client, metrics)));

        var consumer = new KafkaConsumer<>(client, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        consumer.assign(consumer.partitionsFor(topic).stream()
                .map(partition -> new TopicPartition(topic, partition.partition()))
                .toList());
        new Thread(() -> run(consumer, operator)).start();
    }

    private static void run(
            KafkaConsumer<byte[], byte[]> consumer, RetryWithToleranceOperator<ConsumerRecord<byte[], byte[]>> operator) {
        while (true) {
            for (var record : consumer.poll(Duration.ofSeconds(1))) {
                operator.execute(new ProcessingContext<>(record), () -> {
                    DeadLetters.handle(new String(record.value(), StandardCharsets.UTF_8));
                    return record;
                }, Stage.VALUE_CONVERTER, StringConverter.class);
            }
        }
    }
}
