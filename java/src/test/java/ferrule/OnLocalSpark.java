package ferrule;

import java.util.Map;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Timeout;

/** Gives each class of tests a session of its own. */
@Timeout(120)
abstract class OnLocalSpark {
  static SparkSession spark;

  @BeforeAll
  static void startSpark() {
    spark =
        Ferrule.session(
            "local[2]", Map.of("spark.ui.enabled", "false", "spark.driver.host", "127.0.0.1"));
  }

  @AfterAll
  static void stopSpark() {
    spark.stop();
  }
}
