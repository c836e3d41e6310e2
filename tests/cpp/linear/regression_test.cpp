// A convex objective's minimum is where its subgradient holds zero. These tests check that with
// plain loops, so they need no second solver.
#include "linear/algebra.hpp"
#include "linear/cases.hpp"

namespace ferrule::linear {
namespace {

// The derivatives of a row's loss by its margins.
std::vector<long double> slopes_at(const Regression& model, const Row& x, double label) {
  std::vector<long double> slopes(model.intercepts.begin(), model.intercepts.end());
  long double sum = model.multinomial ? 0 : 1;
  for (size_t set = 0; set < slopes.size(); ++set) {
    for (size_t j = 0; j < x.size(); ++j) {
      slopes[set] += static_cast<long double>(x[j]) * model.coefficients[set * x.size() + j];
    }
  }
  const long double top = model.multinomial ? std::ranges::max(slopes) : 0;
  for (long double& slope : slopes) {
    if (model.classes > 0) sum += slope = std::exp(slope - top);
  }
  for (size_t set = 0; set < slopes.size(); ++set) {
    if (model.classes > 0) slopes[set] /= sum;
    slopes[set] -= model.multinomial ? static_cast<double>(label == set) : label;
  }
  return slopes;
}

void expect_minimum(const Case& each, const Regression& model, bool unbiased, double tolerance) {
  const Statistics spread(each.data);
  const Options& options = each.options;
  const size_t width = each.data.rows[0].size();
  const auto deviation = [&](size_t j) {
    return std::sqrt(spread.variance[j] * (unbiased ? spread.unbiased : 1));
  };
  std::vector<long double> gradient(model.coefficients.size());
  std::vector<long double> by_intercept(model.intercepts.size());
  for (size_t i = 0; i < each.data.rows.size(); ++i) {
    const std::vector<long double> slopes =
        slopes_at(model, each.data.rows[i], each.data.labels[i]);
    for (size_t set = 0; set < slopes.size(); ++set) {
      const long double slope = slopes[set] * weight_of(each.data, i) / spread.weight;
      by_intercept[set] += slope;
      for (size_t j = 0; j < width; ++j) {
        const long double centre = options.intercept ? spread.mean[j] : 0;
        gradient[set * width + j] += slope * (each.data.rows[i][j] - centre);
      }
    }
  }
  for (size_t set = 0; set < by_intercept.size(); ++set) {
    EXPECT_NEAR(options.intercept ? by_intercept[set] : model.intercepts[set], 0, tolerance);
  }
  // MLlib's ridge penalty for least squares is divided by the label's deviation, as glmnet's is.
  const double unit = model.classes > 0 ? 1 : deviation(width);
  for (size_t at = 0; at < gradient.size(); ++at) {
    const double coefficient = model.coefficients[at];
    const double scale = options.standardise ? deviation(at % width) : 1;
    const double l1 = options.regularisation * options.l1_share * scale;
    const double l2 = options.regularisation * (1 - options.l1_share) * scale * scale / unit;
    const double smooth = gradient[at] + l2 * coefficient;
    const double left = coefficient != 0 ? smooth + std::copysign(l1, coefficient)
                                         : std::max(std::abs(smooth) - l1, 0.0);
    EXPECT_NEAR(left / deviation(at % width), 0, tolerance) << "coefficient " << at;
  }
}

TEST(LeastSquares, BothSolversReachTheMinimumOfTheElasticNet) {
  for (uint64_t seed = 0; seed < 45; ++seed) {
    SCOPED_TRACE(seed);
    Case each(seed, 0, seed >= 30);
    expect_minimum(each, run(fit_least_squares, each.data, each.options, each.split), false, 1e-5);
    each.options.solver = Solver::lbfgs;
    expect_minimum(each, run(fit_least_squares, each.data, each.options, each.split), true, 1e-5);
  }
}

TEST(LeastSquares, CollinearFeaturesShareTheirEffectAndAConstantGetsNone) {
  Dataset data;
  for (const double x : {0.1, 0.7, 0.3, 1.9, 1.3}) {
    data.rows.push_back({x, 3 * x + 1, 0.3});
    data.labels.push_back(6 * x + 2);
  }
  for (const Solver solver : {Solver::normal, Solver::lbfgs}) {
    const Regression model = run(fit_least_squares, data, {.solver = solver}, {.cuts = {2}});
    EXPECT_NEAR(model.coefficients[0], 3, 1e-6);
    EXPECT_NEAR(model.coefficients[1], 1, 1e-6);
    EXPECT_EQ(model.coefficients[2], 0);
    EXPECT_NEAR(model.intercepts[0], 1, 1e-6);
  }
}

TEST(LeastSquares, AConstantLabelIsTheInterceptOrIsFittedWithoutOne) {
  const Dataset data{.rows = {{1}, {2}}, .labels = {5, 5}};
  for (const Solver solver : {Solver::normal, Solver::lbfgs}) {
    const Regression model = run(fit_least_squares, data, {.solver = solver});
    EXPECT_EQ(model.coefficients, Numbers{0});
    EXPECT_EQ(model.intercepts, Numbers{5});
    const Options through_zero{.intercept = false, .solver = solver};
    EXPECT_NEAR(run(fit_least_squares, data, through_zero).coefficients[0], 3, 1e-6);
  }
}

TEST(LeastSquares, TheInverseDiagonalIsThatOfTheTextbookForALine) {
  const Dataset data{.rows = {{1}, {2}, {6}}, .labels = {1, 3, 4}};  // mean 3, scatter 14
  const Numbers diagonal = run(fit_least_squares, data, {}).inverse_diagonal;
  ASSERT_EQ(diagonal.size(), 2U);
  EXPECT_NEAR(diagonal[0], 1.0 / 14, 1e-14);
  EXPECT_NEAR(diagonal[1], 1.0 / 3 + 9.0 / 14, 1e-14);
}

TEST(LeastSquares, TheInverseDiagonalOfAChainIsAParabola) {
  constexpr size_t size = 70;
  const Matrix chain(size, size);
  for (size_t i = 0; i < size; ++i) {
    chain[i][i] = 2;
    if (i > 0) chain[i][i - 1] = chain[i - 1][i] = -1;
  }
  const Numbers diagonal = Cholesky(chain, size, {}).inverse_diagonal();
  ASSERT_EQ(diagonal.size(), size);
  for (size_t i = 0; i < size; ++i) {
    EXPECT_NEAR(diagonal[i], (i + 1.0) * static_cast<double>(size - i) / (size + 1), 1e-10);
  }
}

TEST(Logistic, ReachesTheMinimumOfTheElasticNet) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    const size_t classes = std::array{2, 3, 2, 5}[seed % 4];
    Case each(seed, classes, seed >= 30);
    if (seed % 8 == 2) each.options.family = Family::multinomial;
    // With no penalty, a rare feature can separate a class, and then there is no minimum.
    if (each.data.rows[0].size() > 8) each.options.regularisation = 0.02;
    const Regression model = run(fit_logistic, each.data, each.options, each.split);
    ASSERT_EQ(model.classes, classes);
    ASSERT_EQ(model.intercepts.size(), classes > 2 || seed % 8 == 2 ? classes : 1);
    expect_minimum(each, model, true, 1e-5);
  }
}

TEST(Logistic, TheLossHasFullPrecisionAtAnyMargin) {
  for (const Isa isa : {Isa::portable, Isa::avx2, Isa::avx512}) {
    for (int step = 0; is_supported(isa) && step < 115; ++step) {
      const double margin = 1e-9 * std::pow(1.3, step);  // up to 10,000
      for (const double label : {0, 1}) {
        const Tile tile{.weights = {1}, .labels = {label}};
        const long double wrong = label == 0 ? margin : -margin;
        const double loss = std::log1p(std::exp(wrong));
        const double slope = (1 - 2 * label) / (1 + std::exp(-wrong));
        std::array<double, 2 * tile_rows> margins{margin};
        EXPECT_NEAR(kernels_for(isa).binomial(tile, 1, margins.data()), loss,
                    2e-15 * loss + 1e-200);
        EXPECT_NEAR(margins[0], slope, 2e-15 * std::abs(slope) + 1e-200);
        margins = {-margin};
        EXPECT_NEAR(kernels_for(isa).multinomial(tile, 2, margins.data()), loss,
                    2e-15 * (loss + 1));
        EXPECT_NEAR(margins[tile_rows], slope, 2e-15);
      }
    }
  }
}

TEST(Logistic, MultinomialModelsAreCentredAndStopAtMaxIter) {
  const Case each(5, 3, false);
  const Regression model = run(fit_logistic, each.data, {.max_iterations = 2});
  const size_t width = each.data.rows[0].size();
  EXPECT_EQ(model.history.size(), 3U);
  EXPECT_LT(model.history[2], model.history[0]);
  EXPECT_NEAR(model.intercepts[0] + model.intercepts[1] + model.intercepts[2], 0, 1e-14);
  EXPECT_NEAR(model.coefficients[0] + model.coefficients[width] + model.coefficients[2 * width], 0,
              1e-14);
}

TEST(Logistic, ASingleClassGetsAnInfiniteIntercept) {
  const auto intercepts = [](double label, const Options& options = {}) {
    return run(fit_logistic, {.rows = {{1}, {2}}, .labels = {label, label}}, options).intercepts;
  };
  EXPECT_EQ(intercepts(0), Numbers{-INFINITY});
  EXPECT_EQ(intercepts(0, {.classes = 2}), Numbers{-INFINITY});
  EXPECT_EQ(intercepts(1), Numbers{INFINITY});
  EXPECT_EQ(intercepts(2), (Numbers{0, 0, INFINITY}));
}

TEST(Logistic, SeparableClassesGiveAFiniteModelThatSeparatesThem) {
  const Dataset data{.rows = {{-2}, {-1}, {1}, {3}}, .labels = {0, 0, 1, 1}};
  const Regression model = run(fit_logistic, data, {.max_iterations = 1000, .tolerance = 0});
  EXPECT_TRUE(std::isfinite(model.coefficients[0]));
  EXPECT_GT(model.coefficients[0] - std::abs(model.intercepts[0]), 10);
}

}  // namespace
}  // namespace ferrule::linear
