// MLlib's parameters, and how the command line spells them.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "estimator/points.hpp"

namespace ferrule::linear {

enum class Task { pca, least_squares, logistic };
enum class Solver { automatic, normal, lbfgs };
enum class Family { automatic, binomial, multinomial };

struct Options {
  Task task = Task::pca;
  estimator::Columns columns;
  size_t components = 1;
  int max_iterations = 100;
  double tolerance = 1e-6;
  double regularisation = 0;
  double l1_share = 0;
  bool intercept = true;
  bool standardise = true;  // whether the penalty is on the coefficients of standardised features
  Solver solver = Solver::automatic;
  Family family = Family::automatic;
  size_t classes = 0;  // from the label column's metadata; 0 if the labels decide
};

// Reads words of the form name=value, with MLlib's names.
Options parse_options(const std::vector<std::string_view>& words);

}  // namespace ferrule::linear
