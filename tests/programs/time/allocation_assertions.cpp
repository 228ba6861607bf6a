// A user's tests, some of which must fail.
// build: -O0 -std=c++14 -Wall -Wextra -Werror -lgtest -lgtest_main -pthread
#include <memlog/gtest.h>

#include <map>
#include <vector>

TEST(Sample, Holds) {
  std::vector<int> numbers;
  EXPECT_ALLOCATIONS_AT_MOST(1, numbers.reserve(10));
  EXPECT_NO_ALLOCATIONS(numbers.push_back(7));
  EXPECT_NO_ALLOCATIONS(std::map<int, int>{}.clear());
  EXPECT_EQ(numbers.size(), 1U);
}

TEST(Sample, AllocatesOnce) { EXPECT_NO_ALLOCATIONS(std::vector<char>(48).clear()); }

TEST(Sample, AllocatesTooOften) {
  EXPECT_ALLOCATIONS_AT_MOST(2, {
    std::map<int, int> squares{{1, 1}, {2, 4}, {3, 9}};
    return;
  });
}

TEST(Sample, FailsLater) {
  std::vector<int> none;
  EXPECT_NO_ALLOCATIONS(none.clear());
  FAIL() << "a later failure";
}
