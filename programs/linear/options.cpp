#include "linear/options.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <string>

#include "estimator/parameter.hpp"

namespace ferrule::linear {
namespace {

// `names` are in the order of the enumerators. MLlib accepts a family in any case.
template <typename Choice>
Choice one_of(const estimator::Parameter& word, const std::array<std::string, 3>& names) {
  std::string value(word.value);
  for (char& letter : value) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  const auto* found = std::ranges::find(names, value);
  if (found == names.end()) word.refuse(names[0] + ", " + names[1] + " or " + names[2]);
  return static_cast<Choice>(found - names.begin());
}

}  // namespace

Options parse_options(const std::vector<std::string_view>& words) {
  Options options;
  for (const std::string_view whole : words) {
    const estimator::Parameter word(whole);
    const std::string_view name = word.name;
    if (name == "model") {
      options.task = one_of<Task>(word, {"pca", "linear", "logistic"});
    } else if (name == "featuresCol" || name == "inputCol") {
      options.columns.features = word.value;
    } else if (name == "weightCol") {
      options.columns.weights = word.value;
    } else if (name == "labelCol") {
      options.columns.labels = word.value;
    } else if (name == "k") {
      options.components = word.number(1, "a positive integer");
    } else if (name == "maxIter") {
      options.max_iterations = word.number(0, "an integer that is not negative");
    } else if (name == "tol") {
      options.tolerance = word.number(0.0, "a number that is not negative");
    } else if (name == "regParam") {
      options.regularisation = word.number(0.0, std::numeric_limits<double>::max(),
                                           "a finite number that is not negative");
    } else if (name == "elasticNetParam") {
      options.l1_share = word.number(0.0, 1.0, "a number from 0 to 1");
    } else if (name == "fitIntercept") {
      options.intercept = word.choice("true", "false");
    } else if (name == "standardization") {
      options.standardise = word.choice("true", "false");
    } else if (name == "solver") {
      options.solver = one_of<Solver>(word, {"auto", "normal", "l-bfgs"});
    } else if (name == "family") {
      options.family = one_of<Family>(word, {"auto", "binomial", "multinomial"});
    } else if (name == "numClasses") {
      options.classes = word.number(1, "a positive integer");
    } else {
      word.refuse(
          "one of model, featuresCol, inputCol, weightCol, labelCol, k, maxIter, tol, regParam, "
          "elasticNetParam, fitIntercept, standardization, solver, family and "
          "numClasses");
    }
  }
  if ((options.task == Task::pca) != options.columns.labels.empty()) {
    throw std::runtime_error("labelCol must name a column for a regression, and none for PCA");
  }
  return options;
}

}  // namespace ferrule::linear
