import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** {@code Pacer BROKERS TOPIC}: for a minute, sends 10 records each millisecond that start with the time. */
final class Pacer {
    public static void main(String[] args) {
        var bytes = new ByteArraySerializer();
        Map<String, Object> config = Map.of("bootstrap.servers", args[0], "linger.ms", 0);
        try (var producer = new KafkaProducer<>(config, bytes, bytes)) {
            producer.partitionsFor(args[1]);
            long start = System.nanoTime();
            for (int tick = 0; tick < 60_000; tick++) {
                LockSupport.parkNanos(start + tick * 1_000_000L - System.nanoTime());
                for (int i = 0; i < 10; i++) {
                    byte[] value = ByteBuffer.allocate(230).putLong(now()).array();
                    producer.send(new ProducerRecord<>(args[1], tick % Loader.PARTITIONS, null, value));
                }
            }
        }
    }

    static long now() {
        return ChronoUnit.NANOS.between(Instant.EPOCH, Instant.now());
    }
}
