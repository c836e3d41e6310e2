package ferrule.internal;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.function.Supplier;
import org.apache.spark.ml.regression.LinearRegressionSummary;
import org.apache.spark.ml.regression.LinearRegressionTrainingSummary;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.objenesis.ObjenesisStd;

/**
 * Stands for MLlib's summary of a linear regression until someone reads it. MLlib's constructor
 * runs a Spark job over all rows, so this is made without one, and passes on every call.
 */
public final class SparkDeferredSummary extends LinearRegressionTrainingSummary {
  private static final long serialVersionUID = 1L;

  private transient Supplier<LinearRegressionTrainingSummary> compute;
  private transient volatile LinearRegressionTrainingSummary computed;

  /** Never called, so it need not link on other releases of Spark. */
  private SparkDeferredSummary() {
    super(null, null, null, null, null, 0, false, null, null, null);
  }

  /** Computes it at once on a Spark whose summary has a method that this does not pass on. */
  static LinearRegressionTrainingSummary of(Supplier<LinearRegressionTrainingSummary> compute) {
    if (Arrays.stream(SparkDeferredSummary.class.getMethods())
        .anyMatch(SparkDeferredSummary::isMllibs)) {
      return compute.get();
    }
    SparkDeferredSummary summary = new ObjenesisStd(false).newInstance(SparkDeferredSummary.class);
    summary.compute = compute;
    return summary;
  }

  private static boolean isMllibs(Method method) {
    return LinearRegressionSummary.class.isAssignableFrom(method.getDeclaringClass())
        && !method.getDeclaringClass().equals(SparkDeferredSummary.class)
        && !Modifier.isStatic(method.getModifiers());
  }

  private synchronized LinearRegressionTrainingSummary get() {
    if (computed == null) {
      computed = compute.get();
    }
    return computed;
  }

  /** A model travels to executors with its summary, which must not start a job. */
  private Object writeReplace() {
    return computed;
  }

  @Override
  public Dataset<Row> predictions() {
    return get().predictions();
  }

  @Override
  public Dataset<Row> residuals() {
    return get().residuals();
  }

  @Override
  public String predictionCol() {
    return get().predictionCol();
  }

  @Override
  public String labelCol() {
    return get().labelCol();
  }

  @Override
  public String featuresCol() {
    return get().featuresCol();
  }

  @Override
  public double explainedVariance() {
    return get().explainedVariance();
  }

  @Override
  public double meanAbsoluteError() {
    return get().meanAbsoluteError();
  }

  @Override
  public double meanSquaredError() {
    return get().meanSquaredError();
  }

  @Override
  public double rootMeanSquaredError() {
    return get().rootMeanSquaredError();
  }

  @Override
  public double r2() {
    return get().r2();
  }

  @Override
  public double r2adj() {
    return get().r2adj();
  }

  @Override
  public long numInstances() {
    return get().numInstances();
  }

  @Override
  public long degreesOfFreedom() {
    return get().degreesOfFreedom();
  }

  @Override
  public int totalIterations() {
    return get().totalIterations();
  }

  @Override
  public double[] devianceResiduals() {
    return get().devianceResiduals();
  }

  @Override
  public double[] coefficientStandardErrors() {
    return get().coefficientStandardErrors();
  }

  @Override
  public double[] tValues() {
    return get().tValues();
  }

  @Override
  public double[] pValues() {
    return get().pValues();
  }

  @Override
  public double[] objectiveHistory() {
    return get().objectiveHistory();
  }

  @Override
  public double[] diagInvAtWA() {
    return SparkReflection.call(get(), "diagInvAtWA");
  }

  @Override
  public double[] coefficientArray() {
    return SparkReflection.call(get(), "coefficientArray");
  }
}
