package ferrule;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class GraphsTest extends OnLocalSpark {
  private static Dataset<Row> edges;

  @BeforeAll
  static void start() {
    edges = spark.sql("select * from values (1, 2), (3, 2), (4, 4) edges(src, dst)");
  }

  private static List<Object> inOrderOfId(Dataset<Row> result) {
    return result.orderBy("id").collectAsList().stream().map(row -> row.get(1)).toList();
  }

  @Test
  void eachAlgorithmGivesARowForEveryVertex() {
    assertEquals(List.of(1L, 1L, 1L, 4L), inOrderOfId(Graphs.components(edges)));
    assertEquals(Arrays.asList(0L, 1L, null, null), inOrderOfId(Graphs.bfs(edges, 1)));
    Dataset<Row> named = edges.selectExpr("string(src) src", "string(dst) dst");
    assertEquals(Arrays.asList(null, 1L, 0L, null), inOrderOfId(Graphs.bfs(named, "3", 1)));
    // In one step from 1/4 each, jumps bring 5/32 to every vertex, and each edge carries 4/32.
    var options = new PageRankOptions().damping(0.5).tol(0).maxIter(1).ranks(2);
    assertEquals(
        List.of(5 / 32.0, 13 / 32.0, 5 / 32.0, 9 / 32.0),
        inOrderOfId(Graphs.pagerank(edges, options)));
  }

  @Test
  void aNullSourceAndANaNAreRefused() {
    var source = assertThrows(FerruleException.class, () -> Graphs.bfs(edges, null));
    assertTrue(source.getMessage().contains("the source is null"));
    var options = new PageRankOptions().damping(Double.NaN);
    var damping = assertThrows(FerruleException.class, () -> Graphs.pagerank(edges, options));
    assertTrue(damping.getMessage().contains("damping is NaN"));
  }
}
