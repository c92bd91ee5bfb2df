import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListTopicsOptions;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * {@code Steward BROKERS} answers each line of stdin with a number, or with {@code ?} and why not.
 *
 * <pre>
 * create TOPIC PARTITIONS    grow TOPIC      abort TOPIC, which writes records and aborts them
 * leader TOPIC               coordinator GROUP               lag TOPIC GROUP
 * behind all, which counts the partitions that have a replica out of sync
 * </pre>
 */
final class Steward {
    private static final int TIMEOUT_MS = 3000;

    public static void main(String[] args) throws Exception {
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        Map<String, Object> config = Map.of(
                "bootstrap.servers", args[0], "request.timeout.ms", TIMEOUT_MS, "default.api.timeout.ms", TIMEOUT_MS);
        try (var admin = Admin.create(config)) {
            for (String line; (line = lines.readLine()) != null; ) {
                try {
                    System.out.println(answer(admin, args[0], line.split(" ")));
                } catch (Exception error) {
                    System.out.println("? " + error.toString().replace('\n', ' '));
                }
            }
        }
    }

    private static long answer(Admin admin, String brokers, String[] words) throws Exception {
        String name = words[1];
        switch (words[0]) {
            case "create" -> {
                var topic = new NewTopic(name, Optional.of(Integer.parseInt(words[2])), Optional.empty());
                return admin.createTopics(List.of(topic)).numPartitions(name).get();
            }
            case "grow" -> {
                int count = describe(admin, name).partitions().size() + 1;
                admin.createPartitions(Map.of(name, NewPartitions.increaseTo(count))).all().get();
                return count;
            }
            case "abort" -> {
                return abort(brokers, name);
            }
            case "leader" -> {
                return describe(admin, name).partitions().get(0).leader().id();
            }
            case "coordinator" -> {
                return admin.describeConsumerGroups(List.of(name)).all().get().get(name).coordinator().id();
            }
            case "behind" -> {
                var topics = admin.listTopics(new ListTopicsOptions().listInternal(true)).names().get();
                return admin.describeTopics(topics).allTopicNames().get().values().stream()
                        .flatMap(topic -> topic.partitions().stream())
                        .filter(partition -> partition.isr().size() < partition.replicas().size())
                        .count();
            }
            case "lag" -> {
                return lag(admin, name, words[2]);
            }
            default -> throw new IllegalArgumentException("unknown command " + words[0]);
        }
    }

    private static TopicDescription describe(Admin admin, String topic) throws Exception {
        return admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic);
    }

    private static long lag(Admin admin, String topic, String group) throws Exception {
        var latest = new HashMap<TopicPartition, OffsetSpec>();
        for (var info : describe(admin, topic).partitions()) {
            latest.put(new TopicPartition(topic, info.partition()), OffsetSpec.latest());
        }
        var stored = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
        long lag = 0;
        for (var end : admin.listOffsets(latest).all().get().entrySet()) {
            var offset = stored.get(end.getKey());
            lag += end.getValue().offset() - (offset == null ? 0 : offset.offset());
        }
        return lag;
    }

    private static long abort(String brokers, String topic) throws Exception {
        Map<String, Object> config = Map.of(
                "bootstrap.servers", brokers,
                "transactional.id", "steward",
                "transaction.timeout.ms", TIMEOUT_MS,
                "max.block.ms", TIMEOUT_MS,
                "request.timeout.ms", TIMEOUT_MS / 2,
                "delivery.timeout.ms", TIMEOUT_MS);
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            producer.initTransactions();
            producer.beginTransaction();
            for (int key = 0; key < 10; key++) {
                producer.send(new ProducerRecord<>(topic, "k" + key, "{\"key\":" + key + ",\"number\":-1}"));
            }
            producer.flush();
            producer.abortTransaction();
        }
        return 10;
    }
}
