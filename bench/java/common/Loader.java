import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringSerializer;

/** {@code Loader BROKERS TOPIC RECORDS uniform|zipf}: adds 230-byte JSON orders until the topic has that many. */
final class Loader {
    static final int PARTITIONS = 8;
    private static final int KEYS = 100_000;
    private static final String[] CURRENCIES = {"EUR", "USD", "GBP", "JPY"};
    private static final String[] STATUSES = {"created", "paid", "shipped", "delivered"};
    private static final String[] COUNTRIES = {"DE", "US", "GB", "JP", "FR", "BR", "IN", "CA"};
    private static final String[] NOTES = {
        "leave at the front door, please", "ring the bell twice, then wait", "call an hour before delivery"
    };

    public static void main(String[] args) throws Exception {
        String brokers = args[0];
        String topic = args[1];
        long wanted = Long.parseLong(args[2]);
        try (var admin = Admin.create(Map.of("bootstrap.servers", brokers))) {
            long present = 0;
            if (admin.listTopics().names().get().contains(topic)) {
                present = count(admin, topic);
            } else {
                var created = new NewTopic(topic, PARTITIONS, (short) 1);
                admin.createTopics(List.of(created.configs(Map.of("retention.ms", "-1")))).all().get();
            }
            if (present < wanted) {
                System.err.println("Loading " + (wanted - present) + " records into " + topic);
                produce(brokers, topic, present, wanted, args[3].equals("zipf"));
                if (count(admin, topic) < wanted) {
                    throw new IllegalStateException("records are missing: is the broker's disk full?");
                }
            }
        }
    }

    private static long count(Admin admin, String topic) throws Exception {
        var ends = new HashMap<TopicPartition, OffsetSpec>();
        for (int partition = 0; partition < PARTITIONS; partition++) {
            ends.put(new TopicPartition(topic, partition), OffsetSpec.latest());
        }
        return admin.listOffsets(ends).all().get().values().stream().mapToLong(end -> end.offset()).sum();
    }

    private static void produce(String brokers, String topic, long from, long to, boolean zipf) {
        Map<String, Object> config = Map.of(
                "bootstrap.servers", brokers,
                "compression.type", "lz4",
                "batch.size", 65_536,
                "linger.ms", 100);
        var random = new SplittableRandom(from);
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            for (long id = from; id < to; id++) {
                // A key's chance then falls as one over its rank.
                int key = zipf ? (int) Math.pow(KEYS, random.nextDouble()) : random.nextInt(KEYS);
                String customer = "customer-" + key;
                producer.send(new ProducerRecord<>(topic, customer, order(id, customer, random)));
            }
        }
    }

    private static String order(long id, String customer, SplittableRandom random) {
        return "{\"order_id\":" + id
                + ",\"customer_id\":\"" + customer
                + "\",\"sku\":\"SKU-" + random.nextInt(10_000, 100_000)
                + "\",\"quantity\":" + random.nextInt(1, 10)
                + ",\"price\":" + random.nextInt(1, 500) + "." + random.nextInt(10, 100)
                + ",\"currency\":\"" + pick(CURRENCIES, random)
                + "\",\"status\":\"" + pick(STATUSES, random)
                + "\",\"country\":\"" + pick(COUNTRIES, random)
                + "\",\"express\":" + random.nextBoolean()
                + ",\"created_at\":" + (1_767_225_600_000L + id)
                + ",\"note\":\"" + pick(NOTES, random) + "\"}";
    }

    private static String pick(String[] choices, SplittableRandom random) {
        return choices[random.nextInt(choices.length)];
    }
}
