// The commands of the ferrule program. Each returns its exit status.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace ferrule::cli {

inline constexpr int kUsageStatus = 2;

class UsageError : public Error {
 public:
  using Error::Error;
};

using Arguments = std::vector<std::string>;

int run(const Arguments& arguments);
int debug(const Arguments& arguments);
int stacks(const Arguments& arguments);
int serve_as_agent();
int boot(const Arguments& arguments);
int halt();

int list_jobs(bool json);
int list_ranks(const std::string& job, bool json);
int list_devices(bool json);
int show_top(double interval_seconds, bool json);

int signal_job(const std::string& job, const std::string& signal, bool json);
int kill_job(const std::string& job, bool json);
int attach_to_job(const std::string& job, bool label, bool json);

// "TERM", "sigterm", "15", "-15" or "RTMIN+1".
std::optional<int> parse_signal(std::string_view word);

int run_on_each_host(const Arguments& arguments);
int copy_to_each_host(const Arguments& arguments);
int run_sweep(const Arguments& arguments);

// What `doctor` says of one part of this host.
struct Finding {
  std::string detail;
  std::string mend;  // empty: all is well
};
Finding check_devices();
int run_doctor(bool json);

// Hidden commands, which `copy` and `doctor` start as ranks.
inline constexpr std::string_view kReceiveCommand = "__receive";
inline constexpr std::string_view kSelfTestCommand = "__self-test";
int receive_copy(const std::string& folder);
int self_test_rank();

struct ConfigQuery {
  bool cflags = false;
  bool libs = false;
  bool jar = false;
  bool prefix = false;
  bool json = false;
};
int print_config(const ConfigQuery& query);

// Parses and runs every command that main() does not, and prints the help.
int dispatch(int argc, char** argv);

}  // namespace ferrule::cli
