package ferrule.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import ferrule.FerruleException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.function.Supplier;
import org.apache.hadoop.util.ShutdownHookManager;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** The driver of `ferrule batch`. Its one argument is the request of src/cli/batch.cpp. */
public final class Batch implements Console {
  /** The exit status, and the last words for the user. */
  public record Outcome(int status, String message) {}

  private static final long FILE_BYTES = 128 << 20;

  private final ObjectNode request;
  private final ObjectNode job;
  private final String kind;
  private int failureStatus = 1;

  private Batch(ObjectNode request) {
    this.request = request;
    job = (ObjectNode) request.get("job");
    kind = request.get("kind").asText();
  }

  public static void main(String[] arguments) {
    Batch batch = new Batch(decode(arguments[0]));
    // Spark's UI and event log would show the request, where no rule can redact an --env.
    System.setProperty("sun.java.command", Batch.class.getName());
    boolean inCluster = batch.request.has("bundle");
    Outcome outcome = batch.run(batch::startSpark);
    if (ShutdownHookManager.get().isShutdownInProgress()) {
      return; // a signal has come, and sets the status
    }
    say(outcome.message);
    // YARN takes an exit from the driver's thread as a failure.
    if (!inCluster) {
      System.exit(outcome.status);
    } else if (outcome.status != 0) {
      throw BatchOnYarn.diagnosis(outcome.status, outcome.message);
    }
  }

  /** As {@link #main}, in a session that is running. */
  public static Outcome runIn(SparkSession spark, String request) {
    return new Batch(decode(request)).run(spark::newSession);
  }

  /** Hexadecimal passes unchanged through YARN, which expands braces and variables. */
  static ObjectNode decode(String digits) {
    return (ObjectNode) Json.parse(new String(HexFormat.of().parseHex(digits), UTF_8));
  }

  static String encode(JsonNode request) {
    return HexFormat.of().formatHex(request.toString().getBytes(UTF_8));
  }

  static void say(String words) {
    System.err.println("ferrule: " + words);
  }

  static String counted(long count, String noun) {
    return count + " " + noun + (count == 1 ? "" : "s");
  }

  /**
   * Ours as it is. Of Spark's, which repeat their causes, the first line of each that adds some.
   */
  static String describe(Throwable failure) {
    if (failure instanceof FerruleException) {
      // Only in the first line, since the others are the program's.
      return failure.getMessage().replaceFirst("^(.* with )files=\\[\\.\\.\\.]", "$1--file");
    }
    String ours = TaskErrors.find(failure);
    if (ours != null) {
      return ours;
    }
    List<String> lines = new ArrayList<>();
    for (Throwable each = failure; each != null && lines.size() < 4; each = each.getCause()) {
      String message = each.getMessage() == null ? each.toString() : each.getMessage();
      String line = message.strip().lines().findFirst().orElse("");
      if (lines.stream().noneMatch(earlier -> earlier.contains(line))) {
        lines.add(line);
      }
    }
    return String.join("\n  because: ", lines);
  }

  private SparkSession startSpark() {
    if (request.has("bundle")) {
      BatchBundle.open(request);
    }
    DriverFiles.lend(Json.object().put("mpi", request.get("mpi").asText()));
    SparkConf conf = new SparkConf();
    if (conf.get("spark.app.name", "").equals(Batch.class.getName())) {
      conf.setAppName("ferrule batch: " + request.get("what").asText());
    }
    say("running " + request.get("what").asText() + BatchResources.ask(conf, request));
    return SparkSession.builder().config(conf).getOrCreate();
  }

  private Outcome run(Supplier<SparkSession> session) {
    try {
      return new Outcome(0, execute(session.get()));
    } catch (Exception e) {
      if (request.get("verbose").asBoolean()) {
        e.printStackTrace(System.err);
      }
      return new Outcome(failureStatus, describe(e));
    }
  }

  private String execute(SparkSession spark) throws IOException {
    // Spark would otherwise overlook a bad line when it counts, and read a folder x=007 as 7.
    spark.conf().set("spark.sql.csv.parser.columnPruning.enabled", false);
    if (isMerge()) {
      spark.conf().set("spark.sql.sources.partitionColumnTypeInference.enabled", false);
    }
    try (BatchOutput output = new BatchOutput(spark, request.get("output"))) {
      boolean hasInput = !request.get("input").get("paths").isEmpty();
      BatchInput input =
          hasInput ? new BatchInput(spark, request.get("input"), isMerge(), output.asked()) : null;
      if (input != null) {
        output.checkSpares(input.files);
      }
      Dataset<Row> result = compute(spark, input);
      return output.write(result, input, fileCount(input));
    }
  }

  private boolean isMerge() {
    return kind.equals("merge");
  }

  private Dataset<Row> compute(SparkSession spark, BatchInput input) throws IOException {
    if (kind.equals("program")) {
      if (!job.has("output_format")) {
        String format = input != null && input.format.equals("text") ? "lines" : "csv";
        job.put("input_format", format).put("output_format", format);
      }
      if (input == null) {
        job.remove("input_format");
      }
      return Calls.mpi(spark, input == null ? null : input.rows, job, this);
    }
    if (isMerge()) {
      say("merging " + counted(input.files.size(), "file"));
      return input.rows;
    }
    // Rows do not move to devices, so each executor needs some.
    int executors = request.get("ranks").asInt();
    Dataset<Row> rows = input.rows;
    if (executors > 1) {
      Executors.awaitStart(spark.sparkContext(), this);
      rows = rows.rdd().getNumPartitions() < executors ? rows.repartition(executors) : rows;
    }
    return KernelRun.run(rows, job, HexFormat.of().parseHex(job.get("data").asText()), this);
  }

  /** At most so many, or 0 for one from each partition. */
  private int fileCount(BatchInput input) throws IOException {
    JsonNode output = request.get("output");
    if (output.has("files") || !isMerge()) {
      return output.path("files").asInt();
    }
    double each = output.path("file_bytes").asLong(FILE_BYTES);
    return Math.max(1, (int) Math.ceil(input.bytes() / each));
  }

  @Override
  public void print(boolean toStderr, String text) throws InterruptedException {
    Console.SYSTEM.print(toStderr, text);
  }

  @Override
  public void failed(int exitStatus) {
    failureStatus = exitStatus;
  }
}
