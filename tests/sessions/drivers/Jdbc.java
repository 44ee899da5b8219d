import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;

/** The driver names a statement on its fifth use, so eight turns cover both kinds. */
class Jdbc {
    static Void work(String url, int tenant) throws SQLException {
        try (var connection = DriverManager.getConnection(url);
             var add = connection.prepareStatement("INSERT INTO ledger (amount) VALUES (?)");
             var divide = connection.prepareStatement("SELECT 1 / ?");
             var mine = connection.prepareStatement("SELECT tenant, entries FROM mine")) {
            connection.createStatement().execute("SET app.tenant = " + tenant);
            for (int turn = 1; turn <= 8; turn++) {
                connection.setAutoCommit(false);
                add.setInt(1, turn);
                add.addBatch();
                add.executeBatch();
                connection.setAutoCommit(true);
                try {
                    divide.setInt(1, 0);
                    divide.execute();
                    throw new AssertionError("divided by zero");
                } catch (SQLException error) {
                    if (!"22012".equals(error.getSQLState()))
                        throw error;
                }
                var row = mine.executeQuery();
                if (!row.next() || row.getInt(1) != tenant || row.getInt(2) != turn)
                    throw new AssertionError("tenant " + tenant + " got a wrong row");
            }
        }
        return null;
    }

    public static void main(String[] arguments) throws Exception {
        var jobs = new ArrayList<Callable<Void>>();
        for (int number = 0; number < 50; number++) {
            int tenant = number;
            jobs.add(() -> work(arguments[0], tenant));
        }
        var threads = Executors.newFixedThreadPool(jobs.size());
        var results = threads.invokeAll(jobs);
        threads.shutdown();
        for (var result : results)
            result.get();
    }
}
