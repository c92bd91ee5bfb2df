import java.util.Map;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.env.MapPropertySource;
import org.springframework.kafka.annotation.BackOff;
import org.springframework.kafka.annotation.EnableKafka;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.scheduling.concurrent.SimpleAsyncTaskScheduler;
import org.springframework.util.backoff.FixedBackOff;

/** Two listeners: group {@code TOPIC-plain} has a recoverer, and {@code TOPIC-chain} has retry topics. */
@Configuration(proxyBeanMethods = false)
@EnableKafka
public class SpringWriter {
    static void start(String brokers, String topic) {
        Map<String, Object> client = Map.of("bootstrap.servers", brokers, "auto.offset.reset", "earliest");
        var template = new KafkaTemplate<>(
                new DefaultKafkaProducerFactory<>(client, new StringSerializer(), new StringSerializer()));
        var factory = new ConcurrentKafkaListenerContainerFactory<String, String>();
        factory.setConsumerFactory(
                new DefaultKafkaConsumerFactory<>(client, new StringDeserializer(), new StringDeserializer()));
        factory.setCommonErrorHandler(
                new DefaultErrorHandler(new DeadLetterPublishingRecoverer(template), new FixedBackOff(0, 0)));

        var context = new AnnotationConfigApplicationContext();
        context.getEnvironment().getPropertySources().addFirst(new MapPropertySource("test", Map.of("topic", topic)));
        context.getBeanFactory().registerSingleton("kafkaTemplate", template);
        context.getBeanFactory().registerSingleton("kafkaListenerContainerFactory", factory);
        context.registerBean(SimpleAsyncTaskScheduler.class);
        context.register(SpringWriter.class);
        context.refresh();
    }

    @KafkaListener(topicPattern = "${topic}", groupId = "${topic}-plain")
    void plain(String value) {
        DeadLetters.handle(value);
    }

    @RetryableTopic(attempts = "2", backOff = @BackOff(delay = 10), autoCreateTopics = "false", autoStartDltHandler = "false")
    @KafkaListener(topics = "${topic}", groupId = "${topic}-chain")
    void chain(String value) {
        DeadLetters.handle(value);
    }
}
