package ferrule.internal;

import ferrule.ml.LinearRegression;
import java.util.Arrays;
import java.util.Map;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionTrainingSummary;
import org.apache.spark.sql.Dataset;
import scala.Option;

/** Runs programs/linear for least squares, and makes MLlib's model of its output. */
public final class LinearRegressionFit {
  private LinearRegressionFit() {}

  public static LinearRegressionModel fit(LinearRegression estimator, Fit fit) {
    if (!estimator.getLoss().equals("squaredError")) {
      throw Fit.unsupported(estimator, "loss=" + estimator.getLoss());
    }
    Map<String, double[]> parts =
        regression(fit, "linear")
            .pass("solver")
            .allow("loss", "epsilon") // epsilon belongs to the other loss
            .runForArrays();
    var model =
        new LinearRegressionModel(
            estimator.uid(),
            new DenseVector(parts.get("coefficients")).compressed(),
            parts.get("intercepts")[0]);
    estimator.copyValues(model.setParent(estimator), ParamMap.empty());
    LinearRegressionModel asFitted = model.copy(ParamMap.empty());
    Dataset<?> dataset = fit.dataset();
    model.setSummary(
        Option.apply(SparkDeferredSummary.of(() -> summary(asFitted, dataset, parts))));
    return model;
  }

  /** What both regressions tell the program. */
  static Fit regression(Fit fit, String model) {
    return fit.add("ferrule-linear")
        .add("model=" + model)
        .pass("maxIter", "tol", "regParam", "elasticNetParam", "fitIntercept", "standardization")
        .read("featuresCol", "weightCol", "labelCol");
  }

  private static LinearRegressionTrainingSummary summary(
      LinearRegressionModel model, Dataset<?> dataset, Map<String, double[]> parts) {
    double[] diagonal = parts.get("inverse_diagonal");
    double[] history = parts.get("history");
    if (Arrays.stream(model.getClass().getMethods())
        .anyMatch(method -> method.getName().equals("createSummary"))) {
      // From Spark 4.1 on.
      double[] estimates = model.coefficients().toArray();
      if (model.getFitIntercept()) {
        estimates = Arrays.copyOf(estimates, estimates.length + 1);
        estimates[estimates.length - 1] = model.intercept();
      }
      SparkReflection.call(model, "createSummary", dataset, diagonal, history, estimates);
      return model.summary();
    }
    var predicting = model.findSummaryModelAndPredictionCol();
    return SparkReflection.construct(
        LinearRegressionTrainingSummary.class,
        predicting._1().transform(dataset),
        predicting._2(),
        model.getLabelCol(),
        model.getFeaturesCol(),
        predicting._1(),
        diagonal,
        history);
  }
}
