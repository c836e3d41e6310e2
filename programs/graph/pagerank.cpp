#include "graph/pagerank.hpp"

#include <cmath>

#include "graph/groups.hpp"

namespace ferrule::graph {
namespace {

// The part of its score that a vertex gives along each edge; 0 if it has none.
Array<double> parts_of(const Graph& graph) {
  Array<uint32_t> uses(graph.sources.route.size(), 0);
  for (const uint32_t source : graph.sources.of_row) ++uses[source];
  Array<double> parts(graph.vertices, 0);
  graph.sources.route.to_owners<uint32_t>(
      [&](size_t source) { return uses[source]; },
      [&](uint32_t vertex, uint32_t count) { parts[vertex] += count; });
  for (double& part : parts) part = part > 0 ? 1 / part : 0;
  return parts;
}

}  // namespace

Scores pagerank(Post& post, Graph graph, const Walk& walk) {
  const Groups sources_of(graph.targets.of_row, graph.targets.route.size(),
                          [&](size_t edge) { return graph.sources.of_row[edge]; });
  discard(graph.targets.of_row);
  const Array<double> parts = parts_of(graph);
  discard(graph.sources.of_row);

  const auto vertices = static_cast<double>(post.sum(graph.vertices));
  Scores scores{Array<double>(graph.vertices, 1 / vertices)};
  Array<double>& score = scores.of_vertex;
  Array<double> gift;  // of each source mirror, along each of its edges
  Array<double> income(graph.vertices, 0);
  double dangling = static_cast<double>(std::ranges::count(parts, 0.0)) / vertices;
  while (scores.iterations < walk.max_iterations) {
    graph.sources.route.to_mirrors<double>(
        [&](uint32_t vertex) { return score[vertex] * parts[vertex]; }, gift);
    graph.targets.route.to_owners<double>(
        [&](size_t target) {
          double sum = 0;
          for (const uint32_t& source : sources_of[target]) {
            __builtin_prefetch(gift.data() + (&source)[Groups::look_ahead]);
            sum += gift[source];
          }
          return sum;
        },
        [&](uint32_t vertex, double sum) { income[vertex] += sum; });

    const double base = (1 - walk.damping + walk.damping * post.sum(dangling)) / vertices;
    double change = 0;
    dangling = 0;
    for (size_t vertex = 0; vertex < score.size(); ++vertex) {
      const double next = base + walk.damping * std::exchange(income[vertex], 0);
      change += std::abs(next - std::exchange(score[vertex], next));
      dangling += parts[vertex] == 0 ? next : 0;
    }
    ++scores.iterations;
    scores.change = post.sum(change);
    if (scores.change < walk.tolerance) break;
  }
  return scores;
}

}  // namespace ferrule::graph
