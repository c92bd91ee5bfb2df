import java.nio.ByteBuffer;
import tools.jackson.databind.ObjectReader;
import tools.jackson.databind.PropertyNamingStrategies;
import tools.jackson.databind.json.JsonMapper;

/** An order. Jackson fills fields faster than it calls a record's constructor. */
final class Purchase {
    private static final ObjectReader READER = JsonMapper.builder()
            .propertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
            .build()
            .readerFor(Purchase.class);

    public long orderId;
    public String customerId;
    public String sku;
    public int quantity;
    public double price;
    public String currency;
    public String status;
    public String country;
    public boolean express;
    public long createdAt;
    public String note;

    static Purchase decode(ByteBuffer json) {
        return READER.readValue(json.array(), json.arrayOffset() + json.position(), json.remaining());
    }
}
