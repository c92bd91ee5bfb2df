import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.common.TopicPartition;

/**
 * Changes a topic, and exits once clients can see the change.
 *
 * <pre>
 * Topics BROKERS create TOPIC PARTITIONS [CONFIG=VALUE]...
 * Topics BROKERS delete TOPIC
 * Topics BROKERS delete-records TOPIC PARTITION BELOW_OFFSET
 * </pre>
 */
final class Topics {
    public static void main(String[] args) throws Exception {
        String topic = args[2];
        try (var admin = Admin.create(Map.of("bootstrap.servers", args[0]))) {
            switch (args[1]) {
                case "create" -> create(admin, topic, Integer.parseInt(args[3]), Cli.settings(args, 4));
                case "delete" -> {
                    admin.deleteTopics(List.of(topic)).all().get();
                    await(() -> !isListed(admin, topic));
                }
                case "delete-records" -> {
                    var partition = new TopicPartition(topic, Integer.parseInt(args[3]));
                    var below = RecordsToDelete.beforeOffset(Long.parseLong(args[4]));
                    admin.deleteRecords(Map.of(partition, below)).all().get();
                }
                default -> throw new IllegalArgumentException("unknown command " + args[1]);
            }
        }
    }

    private static void create(Admin admin, String topic, int partitions, Map<String, String> configs)
            throws Exception {
        admin.createTopics(List.of(new NewTopic(topic, partitions, (short) 1).configs(configs))).all().get();
        await(() -> isListed(admin, topic));
        // Only a leader answers this, and the client retries until one does.
        var ends = new HashMap<TopicPartition, OffsetSpec>();
        for (int partition = 0; partition < partitions; partition++) {
            ends.put(new TopicPartition(topic, partition), OffsetSpec.latest());
        }
        admin.listOffsets(ends).all().get();
    }

    private static boolean isListed(Admin admin, String topic) throws Exception {
        return admin.listTopics().names().get().contains(topic);
    }

    private static void await(Callable<Boolean> done) throws Exception {
        for (int tries = 0; !done.call(); tries++) {
            if (tries == 3000) {
                throw new IllegalStateException("the broker does not show the change");
            }
            Thread.sleep(20);
        }
    }
}
