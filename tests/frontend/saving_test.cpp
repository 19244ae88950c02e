#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <cstdio>
#include <string>

#include "frontend/host/files.hpp"
#include "frontend/host/growing_file.hpp"
#include "frontend/run/save_pace.hpp"

namespace speedmatrix::frontend::saving_test {

using namespace std::chrono_literals;

std::size_t saves_in_a_sweep(std::size_t rows, nanoseconds row_time) {
  save_pace pace;
  std::size_t saves = 0;
  for (std::size_t row = 0; row < rows; ++row) saves += pace.is_due(rows, row_time) ? 1U : 0U;
  return saves;
}

TEST(saving, a_small_or_slow_sweep_is_saved_after_every_row) {
  EXPECT_EQ(saves_in_a_sweep(100, 0s), 100U);
  EXPECT_EQ(saves_in_a_sweep(25'000, 6s), 25'000U);
}

TEST(saving, the_rows_written_grow_no_faster_than_a_fast_sweep) {
  const std::size_t small = 1'000 * saves_in_a_sweep(1'000, 10ms);
  const std::size_t large = 10'000 * saves_in_a_sweep(10'000, 10ms);
  EXPECT_LE(large, 10 * small);
  EXPECT_EQ(large / 10'000, 50U);  // One every 2 s.
}

TEST(saving, a_growing_file_gives_up_its_latest_parts_and_nothing_older) {
  const std::string path = testing::TempDir() + "speedmatrix_growing_" + std::to_string(::getpid());
  ASSERT_TRUE(write_atomically(path, "old"));
  growing_file file;
  ASSERT_TRUE(file.open(path, false));
  constexpr std::size_t part = 3 << 20;
  for (const std::size_t size : {part, part, std::size_t{0}, part}) {
    file.append(std::string(size, 'x'));
    ASSERT_TRUE(file.commit());
  }
  EXPECT_EQ(file.make_room_for("/dev/null", part), 0U);  // Another disk.
  EXPECT_EQ(file.make_room_for(path + ".json", part), 2U);
  EXPECT_EQ(read_file(path).value().size(), 3 + part);
  EXPECT_EQ(file.make_room_for(path + ".json", 9 * part), 0U);  // That would not be enough.
  EXPECT_EQ(file.make_room_for(path + ".json", part), 1U);
  file.append("new");
  ASSERT_TRUE(file.commit());
  EXPECT_EQ(read_file(path).value(), "oldnew");
  std::remove(path.c_str());
}

}  // namespace speedmatrix::frontend::saving_test
