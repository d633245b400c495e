import org.eclipse.persistence.descriptors.RelationalDescriptor;
import org.eclipse.persistence.sequencing.TableSequence;
import org.eclipse.persistence.sessions.DatabaseLogin;
import org.eclipse.persistence.sessions.DatabaseSession;
import org.eclipse.persistence.sessions.Project;
import org.eclipse.persistence.tools.schemaframework.SchemaManager;

/**
 * Has EclipseLink create its own sequence table, prints "ready", and then prints ids drawn from it.
 * Arguments: the JDBC URL, the user, and how many ids.
 */
public class DrawWithEclipseLink {
    public static class Item {
        public long id;
    }

    public static void main(String[] arguments) throws Exception {
        boolean isPostgres = arguments[0].startsWith("jdbc:postgresql");
        DatabaseLogin login = new DatabaseLogin();
        login.setPlatformClassName(
                "org.eclipse.persistence.platform.database." + (isPostgres ? "PostgreSQLPlatform" : "MySQLPlatform"));
        login.setDriverClassName(isPostgres ? "org.postgresql.Driver" : "org.mariadb.jdbc.Driver");
        login.setConnectionString(arguments[0]);
        login.setUserName(arguments[1]);
        login.addSequence(new TableSequence("shared", 50));

        RelationalDescriptor item = new RelationalDescriptor();
        item.setJavaClass(Item.class);
        item.setTableName("item");
        item.addPrimaryKeyFieldName("id");
        item.addDirectMapping("id", "id");
        item.setSequenceNumberFieldName("id");
        item.setSequenceNumberName("shared");
        Project project = new Project(login);
        project.addDescriptor(item);

        DatabaseSession session = project.createDatabaseSession();
        session.dontLogMessages();
        session.login();
        new SchemaManager(session).createSequences();
        System.out.println("ready");
        System.in.read();
        for (int drawn = 0; drawn < Integer.parseInt(arguments[2]); drawn++) {
            System.out.println(session.getNextSequenceNumberValue(Item.class));
        }
        session.logout();
    }
}
