import io.confluent.parallelconsumer.ParallelConsumerOptions;
import io.confluent.parallelconsumer.ParallelConsumerOptions.ProcessingOrder;
import io.confluent.parallelconsumer.ParallelStreamProcessor;
import java.util.List;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Confluent's Parallel Consumer in key order. Takes {@code threads=N}. */
final class ParallelConsumerDriver {
    public static void main(String[] args) throws Exception {
        var run = Run.parse(args);
        var meter = run.meter();
        var config = run.consumerConfig();
        var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new ByteArrayDeserializer());
        var options = ParallelConsumerOptions.<String, byte[]>builder()
                .consumer(consumer)
                .ordering(ProcessingOrder.KEY)
                .maxConcurrency(Integer.parseInt(run.settings().get("threads")))
                .messageBufferSize(20_000)
                .build();
        var processor = ParallelStreamProcessor.createEosStreamProcessor(options);
        processor.subscribe(List.of(run.topic()));
        switch (run.workload()) {
            case "key-empty" -> processor.poll(context -> meter.count(context.offset()));
            case "key-10ms" -> processor.poll(context -> {
                sleep();
                meter.count(context.offset());
            });
            default -> throw new IllegalArgumentException("unknown workload " + run.workload());
        }
        meter.reportAndExit();
    }

    private static void sleep() {
        try {
            Thread.sleep(10);
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
    }
}
