package mrtools;

import java.io.DataInput;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Partitioner;
import org.apache.hadoop.streaming.PipeMapRed;
import org.apache.hadoop.streaming.io.IdentifierResolver;
import org.apache.hadoop.streaming.io.RawBytesOutputReader;

/** Streaming's rawbytes frames, extended so that a task can report its error. */
public class Frames extends IdentifierResolver {
  @Override
  public void resolve(String identifier) {
    super.resolve(identifier);
    setOutputReaderClass(Reader.class);
  }

  /**
   * Reuses its buffers, as blocks are large. The value of an empty key is an error message,
   * which is thrown so that it reaches the attempt's diagnostics.
   */
  public static class Reader extends RawBytesOutputReader {
    DataInput pipe;

    @Override
    public void initialize(PipeMapRed task) throws IOException {
      super.initialize(task);
      pipe = task.getClientInput();
    }

    @Override
    public boolean readKeyValue() throws IOException {
      try {
        getCurrentKey().readFields(pipe);
      } catch (EOFException endOfOutput) {
        return false;
      }
      getCurrentValue().readFields(pipe);
      if (getCurrentKey().getLength() == 0) {
        throw new IOException(new String(getCurrentValue().copyBytes(), StandardCharsets.UTF_8));
      }
      return true;
    }

    @Override
    public String getLastOutput() {
      return null; // otherwise Streaming would put a block of the user's data in its log
    }
  }

  /** A mapper's key starts with the index of its reducer. */
  public static class ByFirstInt implements Partitioner<BytesWritable, BytesWritable> {
    public void configure(JobConf job) {}

    public int getPartition(BytesWritable key, BytesWritable value, int partitionCount) {
      return ByteBuffer.wrap(key.getBytes()).getInt();
    }
  }
}
