import java.nio.file.Files;
import java.nio.file.Paths;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;

/** Runs Streaming jobs in one JVM. Each line of the file args[0] holds NUL-separated arguments. */
public class StreamingJobs {
  public static void main(String[] args) throws Exception {
    for (String line : Files.readAllLines(Paths.get(args[0]))) {
      Configuration configuration = new Configuration();
      configuration.set("fs.defaultFS", "file:///");
      configuration.set("hadoop.tmp.dir", args[1]);
      configuration.set("mapreduce.framework.name", "local");
      configuration.set("mapreduce.jobtracker.staging.root.dir", args[1] + "/staging");
      configuration.setInt("mapreduce.task.io.sort.mb", 1);
      configuration.setInt("mapreduce.client.completion.pollinterval", 10);
      configuration.setInt("mapreduce.client.progressmonitor.pollinterval", 10);
      ToolRunner.run(configuration, new StreamJob(), line.split("\0"));
    }
    System.exit(0);
  }
}
