import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.LazyOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.MultipleOutputs;
import org.apache.hadoop.mapreduce.lib.output.TextOutputFormat;
import org.apache.hadoop.util.GenericOptionsParser;

/** The baseline for `mrtools bin` on Hadoop: JavaBins -Dkeywords=a,b INPUT OUTPUT */
public class JavaBins extends Mapper<LongWritable, Text, NullWritable, Text> {
  MultipleOutputs<NullWritable, Text> bins;
  String[] keywords;

  @Override
  protected void setup(Context context) {
    bins = new MultipleOutputs<>(context);
    keywords = context.getConfiguration().getStrings("keywords");
  }

  @Override
  protected void map(LongWritable offset, Text line, Context context)
      throws IOException, InterruptedException {
    String text = line.toString();
    for (String keyword : keywords) {
      if (text.contains(keyword)) {
        bins.write(NullWritable.get(), line, keyword + "/part");
        return;
      }
    }
    bins.write(NullWritable.get(), line, "no_match/part");
  }

  @Override
  protected void cleanup(Context context) throws IOException, InterruptedException {
    bins.close();
  }

  public static void main(String[] args) throws Exception {
    Configuration conf = new Configuration();
    String[] paths = new GenericOptionsParser(conf, args).getRemainingArgs();
    Job job = Job.getInstance(conf);
    job.setJarByClass(JavaBins.class);
    job.setMapperClass(JavaBins.class);
    job.setNumReduceTasks(0);
    job.setOutputKeyClass(NullWritable.class);
    job.setOutputValueClass(Text.class);
    LazyOutputFormat.setOutputFormatClass(job, TextOutputFormat.class);
    FileInputFormat.addInputPath(job, new Path(paths[0]));
    TextOutputFormat.setOutputPath(job, new Path(paths[1]));
    System.exit(job.waitForCompletion(false) ? 0 : 1);
  }
}
