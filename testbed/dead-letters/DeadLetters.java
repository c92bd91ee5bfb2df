import java.io.IOException;
import java.io.OutputStream;
import java.util.logging.LogManager;

/**
 * {@code BROKERS TOPIC}: has Spring, Kafka Connect and Kafka Streams each reject the topic's records
 * that are not numbers. The dead letters go to {@code TOPIC-dlt}. It runs until stdin ends.
 */
final class DeadLetters {
    private DeadLetters() {}

    public static void main(String[] args) throws IOException {
        String brokers = args[0];
        String topic = args[1];
        // Spring would log each failure's stack trace.
        LogManager.getLogManager().reset();
        try {
            SpringWriter.start(brokers, topic);
            StreamsWriter.start(brokers, topic);
            ConnectWriter.start(brokers, topic);
            System.in.transferTo(OutputStream.nullOutputStream());
        } catch (RuntimeException | LinkageError failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
        Runtime.getRuntime().halt(0);
    }

    static void handle(String value) {
        if (!value.chars().allMatch(Character::isDigit)) {
            throw new IllegalArgumentException("not a number: " + value);
        }
    }
}
