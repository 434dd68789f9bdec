import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.catalog.hive.HiveCatalog;

/** Runs each line's statements on a local cluster, and answers when they have ended. */
public class FlinkJobs {
    public static void main(String[] args) {
        PrintStream replies = System.out;
        System.setOut(System.err);
        try {
            HiveCatalog hive = new HiveCatalog("hive", "default", args[0]);
            BufferedReader jobs = new BufferedReader(new InputStreamReader(System.in));
            for (String line; (line = jobs.readLine()) != null; ) {
                run(new ObjectMapper().readTree(line), hive, args[1]);
                replies.println("done");
            }
            System.exit(0);
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    private static void run(JsonNode job, HiveCatalog hive, String interval) throws Exception {
        Configuration settings = new Configuration();
        settings.setString("parallelism.default", job.get("Cores").asText());
        settings.setString("pipeline.object-reuse", "true");
        settings.setString("execution.checkpointing.interval", interval);
        settings.setString("restart-strategy.type", "none");
        // Flink's own writers, which are faster than the default, Hive's.
        settings.setString("table.exec.hive.fallback-mapred-writer", "false");
        TableEnvironment tables = TableEnvironment.create(settings);
        tables.registerCatalog("hive", hive);
        tables.useCatalog("hive");
        for (JsonNode statement : job.get("Statements")) {
            tables.executeSql(statement.asText()).await();
        }
    }
}
