#include "base/mapping.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/copy.hpp"
#include "base/fd.hpp"
#include "base/fixtures.hpp"
#include "base/huge_pages.hpp"

namespace ferrule {
namespace {

Fd memory_of(size_t bytes) {
  Fd fd(check(memfd_create("test", MFD_CLOEXEC), "make shared memory"));
  check(ftruncate(fd.get(), static_cast<off_t>(bytes)), "grow shared memory");
  return fd;
}

// What the kernel says of this process, in kB.
size_t figure(const std::string& file, const std::string& name) {
  const std::string all = read_file("/proc/self/" + file);
  return std::stoul(all.substr(all.find(name + ":") + name.size() + 1));
}

// Fills a new file, and reads it through another mapping.
size_t huge_kilobytes_of_a_reader() {
  constexpr size_t kBytes = 4 * kHugePage + 5;
  const Fd fd = memory_of(kBytes);
  std::ranges::fill(Mapping(fd.get(), kBytes, Mapping::Access::Overwrite).bytes(), 7);
  const Mapping reader(fd.get(), kBytes, Mapping::Access::Read);
  EXPECT_TRUE(reader.chars() == std::string(kBytes, 7));
  return figure("smaps_rollup", "ShmemPmdMapped");
}

TEST(Mapping, ReadersGetHugePagesWhereTheyAreAllowed) {
  EXPECT_TRUE(huge_kilobytes_of_a_reader() > 0 || !huge_pages_allowed());
}

TEST(Mapping, AFileThatGrowsPastABoundaryGetsThatHugePageToo) {
  const Fd fd = memory_of(kHugePage);
  for (const size_t bytes : {kHugePage / 2, kHugePage}) {
    std::ranges::fill(Mapping(fd.get(), bytes, Mapping::Access::Overwrite).bytes(), 7);
  }
  const Mapping reader(fd.get(), kHugePage, Mapping::Access::Read);
  EXPECT_EQ(reader.bytes()[0], 7);
  EXPECT_TRUE(figure("smaps_rollup", "ShmemPmdMapped") > 0 || !huge_pages_allowed());
}

TEST(Mapping, AProcessThatHasTurnedHugePagesOffGetsNone) {
  const int before = prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0);
  ASSERT_EQ(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0), 0);
  EXPECT_FALSE(huge_pages_allowed());
  EXPECT_EQ(huge_kilobytes_of_a_reader(), 0U);
  prctl(PR_SET_THP_DISABLE, before, 0, 0, 0);
}

TEST(Mapping, PopulatingKeepsWhatWasWritten) {
  constexpr size_t kBytes = 3 * kHugePage;
  const Mapping mapping(memory_of(kBytes).get(), kBytes, Mapping::Access::Write);
  std::string expected(kBytes, '\0');
  for (const size_t at : {size_t{0}, kHugePage - 1, kHugePage, kHugePage + 70'000}) {
    mapping.bytes()[at] = expected[at] = 'x';
  }
  populate(mapping.bytes());
  EXPECT_TRUE(mapping.chars() == expected);
}

TEST(Mapping, AligningLeavesNoAddressesBehind) {
  const Fd fd = memory_of(2 * kHugePage);
  Random random = seeded();
  const size_t before = figure("status", "VmSize");
  for (int i = 0; i < 500; ++i) {
    const Mapping mapping(fd.get(), kHugePage + random() % kHugePage, Mapping::Access::Read);
    ASSERT_EQ(reinterpret_cast<uintptr_t>(mapping.bytes().data()) % kHugePage, 0U);
  }
  EXPECT_LT(figure("status", "VmSize"), before + 1000);
}

TEST(Copy, PastTheCacheMovesTheSameBytesAtAnyAlignment) {
  Random random = seeded();
  std::vector<uint8_t> source(10'000);
  std::ranges::generate(source, std::ref(random));
  for (int round = 0; round < 200; ++round) {
    const size_t from = random() % 100;
    const size_t to = random() % 100;
    const size_t bytes = random() % (source.size() - 100);
    std::vector<uint8_t> target(source.size(), 1);
    std::vector<uint8_t> expected = target;
    std::copy_n(&source[from], bytes, &expected[to]);
    copy_past_cache(&target[to], &source[from], bytes);
    ASSERT_TRUE(target == expected) << from << " " << to << " " << bytes;
  }
}

}  // namespace
}  // namespace ferrule
