// Puts a link to a folder in memory in the place of one on disk, for as long as a simulation runs.
// So that ".." leads somewhere, it lies in doubles of the folders above it. Each has links to what
// its original held. All calls block, and any thread may make them.
#pragma once

#include <filesystem>
#include <mutex>
#include <string>
#include <vector>

#include "base/shm_folder.hpp"

namespace ferrule::job {

class WatchedFolder {
 public:
  // The folder `top`/`below` exists, and moves to `aside` meanwhile.
  WatchedFolder(const std::filesystem::path& top, const std::filesystem::path& below,
                std::filesystem::path aside);

  std::string path() const { return levels_.back().memory; }
  // False once the program has removed or replaced the link.
  bool is_in_place() const;
  uint64_t bytes() const;
  uint64_t free_bytes() const;
  // Puts the folder on disk back, with `keep` together with what is left in memory, and frees that.
  void restore(bool keep);

 private:
  struct Level {
    std::filesystem::path disk;
    std::filesystem::path memory;
  };

  // Returns why something could not be copied, or nothing.
  std::string copy_back() const;
  void copy_link(const std::filesystem::path& from, const std::filesystem::path& to) const;

  const std::filesystem::path aside_;
  std::vector<Level> levels_;  // from the top down
  ShmFolder memory_;
  std::mutex mutex_;
  bool restored_ = false;
};

}  // namespace ferrule::job
