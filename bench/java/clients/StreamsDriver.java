import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;

/** Kafka Streams copying a topic exactly once, with a thread per core and a commit every 100 ms. */
final class StreamsDriver {
    public static void main(String[] args) throws Exception {
        var run = Run.parse(args);
        var config = new Properties();
        config.putAll(run.consumerConfig());
        config.remove("enable.auto.commit");
        config.put("application.id", config.remove("group.id"));
        config.put("processing.guarantee", "exactly_once_v2");
        config.put("commit.interval.ms", 100);
        config.put("num.stream.threads", Runtime.getRuntime().availableProcessors());
        config.put("compression.type", "lz4");
        config.put("batch.size", 262_144);
        var bytes = Serdes.ByteArray();
        var topology = new StreamsBuilder();
        topology.stream(run.topic(), Consumed.with(bytes, bytes))
                .processValues(() -> new Counting(run.meter()))
                .to(run.settings().get("output"), Produced.with(bytes, bytes));
        try (var streams = new KafkaStreams(topology.build(), config)) {
            streams.start();
            run.meter().reportAndExit();
        }
    }

    private static final class Counting extends ContextualFixedKeyProcessor<byte[], byte[], byte[]> {
        private final Meter meter;
        private long seen;

        Counting(Meter meter) {
            this.meter = meter;
        }

        @Override
        public void process(FixedKeyRecord<byte[], byte[]> record) {
            meter.count(seen++);
            context().forward(record);
        }
    }
}
