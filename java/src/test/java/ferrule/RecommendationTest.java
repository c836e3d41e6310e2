package ferrule;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ferrule.ml.ALS;
import java.util.List;
import org.apache.spark.ml.recommendation.ALSModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Test;

class RecommendationTest extends OnLocalSpark {
  @Test
  void eachUsersBestItemIsTheOneThatTheyRatedHighest() {
    Dataset<Row> ratings =
        spark.sql(
            "select * from values (1, 7, 5), (1, 8, 1), (2, 7, 1), (2, 8, 5) t(user, item, rating)");
    ALSModel model = new ALS().setRanks(2).setRank(2).setRegParam(0.01).fit(ratings);
    var options = new NearestOptions().metric("inner").ranks(2);
    List<Row> best =
        Neighbours.nearest(model.userFactors(), model.itemFactors(), 1, options)
            .orderBy("query")
            .collectAsList();
    assertEquals(List.of(7, 8), best.stream().map(row -> row.getInt(1)).toList());
    assertEquals(-5, best.get(0).getDouble(2), 0.1);
  }

  @Test
  void aMissingColumnIsNamed() {
    Dataset<?> ids = spark.range(1);
    var error = assertThrows(FerruleException.class, () -> Neighbours.nearest(ids, ids, 1));
    assertTrue(error.getMessage().contains("the queries have no single column 'features'"));
  }

  @Test
  void oneColumnCannotBeBothIdAndFeatures() {
    Dataset<?> ids = spark.range(1);
    var options = new NearestOptions().features("id");
    var error =
        assertThrows(FerruleException.class, () -> Neighbours.nearest(ids, ids, 1, options));
    assertTrue(error.getMessage().contains("id and features are both 'id'"));
  }
}
