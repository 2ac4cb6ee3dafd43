import java.util.Properties;
import org.apache.hadoop.hive.serde2.AbstractSerDe;
import org.apache.hadoop.hive.serde2.SerDeUtils;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.InputFormat;
import org.apache.hadoop.mapred.InputSplit;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.RecordReader;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.util.ReflectionUtils;

/** Prints each row of some directories as "ROW", the directory's index and Hive's JSON text of the row. */
public class HiveReader {
  public static void main(String[] args) throws Exception {
    Properties table = new Properties();
    table.setProperty("columns", args[0]);
    table.setProperty("columns.types", args[1]);
    for (int index = 2; index < args.length; index += 3) {
      printRows("ROW " + index / 3 + " ", table, args[index], args[index + 1], args[index + 2]);
    }
  }

  @SuppressWarnings("unchecked")
  static void printRows(String prefix, Properties table, String inputFormatClass, String serdeClass, String directory)
      throws Exception {
    JobConf job = new JobConf();
    table.forEach((key, value) -> job.set((String) key, (String) value));
    FileInputFormat.setInputPaths(job, "file:" + directory);
    AbstractSerDe serde = (AbstractSerDe) Class.forName(serdeClass).getConstructor().newInstance();
    serde.initialize(job, (Properties) table.clone());
    InputFormat<Object, Writable> format =
        (InputFormat<Object, Writable>) ReflectionUtils.newInstance(Class.forName(inputFormatClass), job);
    for (InputSplit split : format.getSplits(job, 1)) {
      RecordReader<Object, Writable> reader = format.getRecordReader(split, job, Reporter.NULL);
      Object key = reader.createKey();
      Writable value = reader.createValue();
      while (reader.next(key, value)) {
        System.out.println(prefix + SerDeUtils.getJSONString(serde.deserialize(value), serde.getObjectInspector()));
      }
      reader.close();
    }
  }
}
