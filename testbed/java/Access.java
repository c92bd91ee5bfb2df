import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ScramCredentialInfo;
import org.apache.kafka.clients.admin.ScramMechanism;
import org.apache.kafka.clients.admin.UserScramCredentialUpsertion;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclBindingFilter;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;

/**
 * {@code Access BROKERS USER PASSWORD [OPERATION:RESOURCE_TYPE:PREFIX]...}: makes a SCRAM user with these
 * ACLs on a broker that has none yet, and exits once the broker applies them.
 */
final class Access {
    public static void main(String[] args) throws Exception {
        String user = args[1];
        var acls = new ArrayList<AclBinding>();
        for (int i = 3; i < args.length; i++) {
            String[] parts = args[i].split(":", 3);
            var pattern = new ResourcePattern(ResourceType.fromString(parts[1]), parts[2], PatternType.PREFIXED);
            var operation = AclOperation.fromString(parts[0]);
            var entry = new AccessControlEntry("User:" + user, "*", operation, AclPermissionType.ALLOW);
            acls.add(new AclBinding(pattern, entry));
        }
        try (var admin = Admin.create(Map.of("bootstrap.servers", args[0]))) {
            for (var mechanism : List.of(ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512)) {
                var info = new ScramCredentialInfo(mechanism, 4096);
                admin.alterUserScramCredentials(List.of(new UserScramCredentialUpsertion(user, info, args[2])))
                        .all()
                        .get();
            }
            admin.createAcls(acls).all().get();
            while (admin.describeAcls(AclBindingFilter.ANY).values().get().size() < acls.size()) {
                Thread.sleep(20);
            }
        }
    }
}
