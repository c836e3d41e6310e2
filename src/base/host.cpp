#include "base/host.hpp"

#include <sched.h>
#include <sys/random.h>
#include <unistd.h>

#include <filesystem>

#include "base/codec.hpp"
#include "base/fd.hpp"

namespace ferrule {

std::string host_name() {
  char name[256] = "";
  gethostname(name, sizeof name - 1);
  return name;
}

uint64_t memory_limit() {
  auto limit = static_cast<int64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  const auto lower_to = [&](const std::string& path) {
    limit = std::min(limit, parse_integer(split(read_file(path), '\n')[0]).value_or(limit));
  };
  for (const std::string& line : split(read_file("/proc/self/cgroup"), '\n')) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() != 3) continue;
    for (std::filesystem::path group = fields[2];; group = group.parent_path()) {
      if (fields[1].empty()) lower_to(text("/sys/fs/cgroup{}/memory.max", group.string()));
      if (fields[1] == "memory") {
        lower_to(text("/sys/fs/cgroup/memory{}/memory.limit_in_bytes", group.string()));
      }
      if (!group.has_relative_path()) break;
    }
  }
  return limit;
}

int usable_cpus() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

std::string install_prefix() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

std::string own_variable(const char* name, const std::string& otherwise) {
  const char* value = getenv(name);
  return value == nullptr || *value == '\0' ? otherwise : value;
}

std::vector<std::string> current_environment() {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  return variables;
}

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  check(getentropy(bytes.data(), count), "get random bytes");
  return bytes;
}

uint64_t random_id() {
  // Positive as a Java long, never 0, and with room to count upward.
  return (decode<uint64_t>(random_bytes(sizeof(uint64_t))) >> 2) | 1;
}

}  // namespace ferrule
