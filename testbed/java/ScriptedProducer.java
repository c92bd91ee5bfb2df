import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * {@code ScriptedProducer BROKERS [PROPERTY=VALUE]...} obeys these lines on stdin:
 *
 * <pre>
 * send TOPIC PARTITION KEY VALUE [HEADER_NAME HEADER_VALUE]...
 * flush | begin | commit | abort
 * </pre>
 *
 * Null is {@code -}, and bytes are {@code x} followed by hex. Every line but {@code send} is answered with
 * {@code PARTITION OFFSET} for each record sent since the last answer, then {@code ok}.
 */
final class ScriptedProducer {
    public static void main(String[] args) throws Exception {
        var config = new HashMap<String, Object>();
        config.put("bootstrap.servers", args[0]);
        config.putAll(Cli.settings(args, 1));
        var script = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        var sent = new ArrayList<Future<RecordMetadata>>();
        var raw = new ByteArraySerializer();
        try (var producer = new KafkaProducer<>(config, raw, raw)) {
            if (config.containsKey("transactional.id")) {
                producer.initTransactions();
            }
            for (String line = script.readLine(); line != null; line = script.readLine()) {
                if (line.startsWith("send ")) {
                    sent.add(producer.send(parse(line.split(" "))));
                    continue;
                }
                // Also before an abort, which would otherwise discard records that are not in the log yet.
                producer.flush();
                report(sent);
                switch (line) {
                    case "flush" -> {}
                    case "begin" -> producer.beginTransaction();
                    case "commit" -> producer.commitTransaction();
                    case "abort" -> producer.abortTransaction();
                    default -> throw new IllegalArgumentException("unknown command " + line);
                }
                System.out.println("ok");
            }
            report(sent);
        }
    }

    private static ProducerRecord<byte[], byte[]> parse(String[] fields) {
        Integer partition = fields[2].equals("-") ? null : Integer.valueOf(fields[2]);
        var record = new ProducerRecord<>(fields[1], partition, bytes(fields[3]), bytes(fields[4]));
        for (int i = 5; i < fields.length; i += 2) {
            record.headers().add(new String(bytes(fields[i]), UTF_8), bytes(fields[i + 1]));
        }
        return record;
    }

    private static byte[] bytes(String field) {
        return field.equals("-") ? null : HexFormat.of().parseHex(field, 1, field.length());
    }

    private static void report(List<Future<RecordMetadata>> sent) throws Exception {
        var lines = new StringBuilder();
        for (var result : sent) {
            lines.append(result.get().partition()).append(' ').append(result.get().offset()).append('\n');
        }
        System.out.print(lines);
        sent.clear();
    }
}
