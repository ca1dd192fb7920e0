package mrtools;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.RecordWriter;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.util.Progressable;

/**
 * Writes each value, unchanged, to the file that its key names in the task attempt's directory.
 * A closed file cannot be reopened, so a task uses at most MAX_OPEN_FILES at a time.
 */
public class KeyedOutputFormat extends FileOutputFormat<BytesWritable, BytesWritable> {
  static final int MAX_OPEN_FILES = 16;
  static final String SYNC_PROPERTY = "mrtools.output.sync"; // false for temporary output

  @Override
  public RecordWriter<BytesWritable, BytesWritable> getRecordWriter(
      FileSystem ignored, JobConf job, String name, Progressable progress) throws IOException {
    Path directory = getTaskOutputPath(job, name).getParent();
    FileSystem fs = directory.getFileSystem(job);
    boolean sync = job.getBoolean(SYNC_PROPERTY, true);
    Map<String, OutputStream> streams = new LinkedHashMap<>(MAX_OPEN_FILES, 1, true);

    return new RecordWriter<BytesWritable, BytesWritable>() {
      public void write(BytesWritable key, BytesWritable data) throws IOException {
        String path = new String(key.getBytes(), 0, key.getLength(), StandardCharsets.UTF_8);
        if (!streams.containsKey(path)) {
          if (streams.size() == MAX_OPEN_FILES) {
            streams.remove(streams.keySet().iterator().next()).close();
          }
          streams.put(path, FileOperations.createFile(fs, new Path(directory, path), false, sync));
          progress.progress();
        }
        streams.get(path).write(data.getBytes(), 0, data.getLength());
      }

      public void close(Reporter reporter) throws IOException {
        for (OutputStream stream : streams.values()) {
          stream.close();
        }
      }
    };
  }
}
