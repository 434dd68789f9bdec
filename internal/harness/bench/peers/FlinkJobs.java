import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.Optional;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.catalog.hive.HiveCatalog;

/** Runs each line's statements on one local session cluster, and answers when they have ended. */
public class FlinkJobs {
    public static void main(String[] args) {
        PrintStream replies = System.out;
        System.setOut(System.err);
        // Left alone, log4j is at DEBUG, and Parquet then describes every value.
        org.apache.log4j.BasicConfigurator.configure();
        org.apache.log4j.Logger.getRootLogger().setLevel(org.apache.log4j.Level.WARN);
        try {
            Configuration settings = new Configuration();
            settings.setString("rest.bind-port", "0");
            MiniCluster cluster = new MiniCluster(new MiniClusterConfiguration.Builder()
                    .setConfiguration(settings).setNumSlotsPerTaskManager(2).build());
            cluster.start();
            HiveCatalog hive = new HiveCatalog("hive", "default", args[0]);
            BufferedReader jobs = new BufferedReader(new InputStreamReader(System.in));
            for (String line; (line = jobs.readLine()) != null; ) {
                run(new ObjectMapper().readTree(line), cluster, hive, args[1]);
                replies.println("done");
            }
            System.exit(0);
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    private static void run(JsonNode job, MiniCluster cluster, HiveCatalog hive, String interval) throws Exception {
        Configuration settings = new Configuration();
        settings.setString("execution.target", "remote");
        settings.setString("rest.address", "localhost");
        settings.setString("rest.port", String.valueOf(cluster.getRestAddress().get().getPort()));
        settings.setString("parallelism.default", job.get("Cores").asText());
        settings.setString("execution.checkpointing.interval", interval);
        settings.setString("restart-strategy.type", "none");
        if (!job.get("Untuned").asBoolean()) {
            settings.setString("pipeline.object-reuse", "true");
            // Flink's own writers, which are faster than the default, Hive's.
            settings.setString("table.exec.hive.fallback-mapred-writer", "false");
        }
        TableEnvironment tables = TableEnvironment.create(settings);
        tables.registerCatalog("hive", hive);
        tables.useCatalog("hive");
        for (JsonNode statement : job.get("Statements")) {
            Optional<JobClient> client = tables.executeSql(statement.asText()).getJobClient();
            if (client.isPresent()) { // the client would poll, and so learn of the end late
                cluster.requestJobResult(client.get().getJobID()).get().toJobExecutionResult(FlinkJobs.class.getClassLoader());
            }
        }
    }
}
