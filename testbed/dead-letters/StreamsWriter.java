import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.errors.LogAndContinueProcessingExceptionHandler;
import org.apache.kafka.streams.kstream.Consumed;

/** A Kafka Streams application that goes on after a failure. */
final class StreamsWriter {
    private StreamsWriter() {}

    static void start(String brokers, String topic) {
        var settings = new Properties();
        settings.put("bootstrap.servers", brokers);
        settings.put("application.id", topic + "-streams");
        settings.put("errors.dead.letter.queue.topic.name", topic + "-dlt");
        settings.put("processing.exception.handler", LogAndContinueProcessingExceptionHandler.class);
        var builder = new StreamsBuilder();
        builder.stream(topic, Consumed.with(Serdes.String(), Serdes.String()))
                .foreach((key, value) -> DeadLetters.handle(value));
        new KafkaStreams(builder.build(), settings).start();
    }
}
