#include "job/watch/watched_folder.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "job/files/walk.hpp"

namespace ferrule::job {

namespace fs = std::filesystem;

WatchedFolder::WatchedFolder(const fs::path& top, const fs::path& below, fs::path aside)
    : aside_(std::move(aside)) {
  Level level{top, fs::path(memory_.path())};
  for (const fs::path& name : below)
    levels_.push_back(level = {level.disk / name, level.memory / name});
  fs::create_directories(level.memory);
  fs::rename(level.disk, aside_);
  fs::create_directory_symlink(level.memory, level.disk);
  for (const Level& each : levels_) {
    for (const fs::path& held :
         fs::directory_iterator(&each == &levels_.back() ? aside_ : each.disk)) {
      if (!fs::exists(each.memory / held.filename()))
        fs::create_symlink(held, each.memory / held.filename());
    }
  }
}

bool WatchedFolder::is_in_place() const {
  std::error_code gone;
  return fs::equivalent(levels_.back().disk, levels_.back().memory, gone);
}

uint64_t WatchedFolder::bytes() const {
  uint64_t total = 0;
  walk(levels_.front().memory, [&](const std::string&, const struct stat& status) {
    total += static_cast<uint64_t>(status.st_blocks) * 512;
    return Walk::On;
  });
  return total;
}

uint64_t WatchedFolder::free_bytes() const {
  std::error_code gone;
  return fs::space(path(), gone).available;
}

void WatchedFolder::restore(bool keep) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(restored_, true)) return;
  const fs::path& place = levels_.back().disk;
  std::error_code ignored;  // the program may have made a folder of its own there
  if (fs::is_symlink(place, ignored)) fs::remove(place, ignored);
  fs::rename(aside_, place, ignored);
  const std::string problem = keep ? copy_back() : "";
  memory_.remove();
  if (!problem.empty()) fail("{}", problem);
}

// One entry at a time, so that one which fails costs no other.
std::string WatchedFolder::copy_back() const {
  const Level& top = levels_.front();
  std::string problem;
  const auto copy = [&](const std::string& path, const struct stat& status) {
    const fs::path from = top.memory / path;
    const fs::path to = top.disk / path;
    std::error_code error;
    if (S_ISDIR(status.st_mode)) {
      fs::create_directory(to, error);
    } else if (S_ISREG(status.st_mode)) {
      fs::permissions(from, fs::perms::owner_read, fs::perm_options::add, error);
      fs::copy(from, to, fs::copy_options::overwrite_existing, error);
    } else if (S_ISLNK(status.st_mode)) {
      copy_link(from, to);
    }
    if (error && problem.empty()) {
      problem =
          text("cannot keep {} of the watched folder: {}", quoted_excerpt(path), error.message());
    }
    return Walk::On;
  };
  if (walk(top.memory, copy) > 0 && problem.empty())
    problem = "cannot keep all files of the watched folder, since a part of it cannot be listed";
  return problem;
}

void WatchedFolder::copy_link(const fs::path& from, const fs::path& to) const {
  std::error_code ignored;  // a link holds no data
  fs::path target = fs::read_symlink(from, ignored);
  if (target == to || target == aside_ / from.filename()) return;  // one of our own
  if (target.native().starts_with(levels_.front().memory.native() + "/"))
    target = target.lexically_relative(from.parent_path());
  // Only in the watched folder itself is all that is on disk older than the link.
  if (from.parent_path() == levels_.back().memory) fs::remove(to, ignored);
  fs::create_symlink(target, to, ignored);
}

}  // namespace ferrule::job
