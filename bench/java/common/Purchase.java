import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;

/** An order. Jackson fills fields faster than it calls a record's constructor. */
final class Purchase {
    private static final ObjectReader READER = new ObjectMapper()
            .setPropertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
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
        try {
            return READER.readValue(json.array(), json.arrayOffset() + json.position(), json.remaining());
        } catch (IOException malformed) {
            throw new UncheckedIOException(malformed);
        }
    }
}
