package ferrule;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SubmitTest extends OnLocalSpark {
  @Test
  void commandsOfDifferentSizesRunAndChain() throws Exception {
    List<CompletableFuture<String>> doubled =
        IntStream.range(1, 9)
            .mapToObj(n -> Ferrule.submit("echo", "" + n))
            .map(first -> first.thenCompose(n -> Ferrule.submit("expr", "2", "*", n.strip())))
            .toList();
    String[] size = {"printf", "{rank} of {size} \\377"};
    assertEquals("0 of 2 \uFFFD", Ferrule.submit(size, new MpiOptions().ranks(2)).get());
    for (int n = 1; n < 9; n++) {
      assertEquals(2 * n + "\n", doubled.get(n - 1).get());
    }
  }

  @Test
  void aFailureOrATimeoutIsAJobException() {
    assertEquals(3, failureOf(Ferrule.submit("sh", "-c", "exit 3")).exitCode());
    MpiOptions brief = new MpiOptions().timeout(Duration.ofMillis(100));
    JobException late = failureOf(Ferrule.submit(new String[] {"sleep", "600"}, brief));
    assertTrue(late.getMessage().contains("timeout"), late.getMessage());
    MpiOptions table = new MpiOptions().format("csv");
    assertThrows(FerruleException.class, () -> Ferrule.submit(new String[] {"true"}, table));
  }

  @Test
  void cancellingKillsTheCommand(@TempDir Path folder) throws Exception {
    Path file = folder.resolve("pid");
    CompletableFuture<String> future =
        Ferrule.submit("sh", "-c", "echo $$ > $0.new; mv $0.new $0; exec sleep 600", "" + file);
    while (!Files.exists(file)) {
      Thread.sleep(10);
    }
    long pid = Long.parseLong(Files.readString(file).strip());
    ProcessHandle command = ProcessHandle.of(pid).orElseThrow();
    assertTrue(future.cancel(true));
    command.onExit().get();
  }

  private static JobException failureOf(CompletableFuture<String> future) {
    Throwable cause = assertThrows(ExecutionException.class, future::get).getCause();
    return assertInstanceOf(JobException.class, cause);
  }
}
