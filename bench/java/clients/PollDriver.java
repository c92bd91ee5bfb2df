import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;

/** A plain poll loop, which reports the 99th percentile of the time from {@link Pacer}'s send. */
final class PollDriver {
    public static void main(String[] args) throws Exception {
        var run = Run.parse(args);
        int warmUp = Integer.parseInt(args[4]);
        long[] delays = new long[warmUp + Integer.parseInt(args[5])];
        var bytes = new ByteBufferDeserializer();
        try (var consumer = new KafkaConsumer<>(run.consumerConfig(), bytes, bytes)) {
            consumer.subscribe(List.of(run.topic()));
            for (int seen = 0; seen < delays.length; ) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    if (seen < delays.length) {
                        delays[seen++] = Pacer.now() - record.value().getLong();
                    }
                }
            }
            Arrays.sort(delays, warmUp, delays.length);
            Meter.reportAndExit(1, delays[warmUp + (delays.length - warmUp) * 99 / 100], 0);
        }
    }
}
