// The look-ups without _r keep their answer in libc, one for each function. On fibers they overlap, so each has its
// own.
#pragma once

#include <cerrno>
#include <forward_list>
#include <mutex>
#include <vector>
#include <weft/detail/spin_lock.hpp>
#include <weft/fiber_local.hpp>

namespace weft::detail {

[[gnu::visibility("hidden")]] inline constinit spin_lock spare_answers_lock;

/// Programs keep such a pointer for as long as they make no other look-up. So an answer is never freed: when its fiber
/// ends, it goes to the next that needs one.
template <class Entry>
class kept_answer {
 public:
  kept_answer() {
    if (const std::lock_guard guard(spare_answers_lock); !spare_.empty())
      own_.splice_after(own_.before_begin(), spare_, spare_.before_begin());
    if (own_.empty()) own_.emplace_front();
  }
  kept_answer(const kept_answer&) = delete;
  kept_answer& operator=(const kept_answer&) = delete;
  ~kept_answer() {
    const std::lock_guard guard(spare_answers_lock);
    spare_.splice_after(spare_.before_begin(), own_);
  }

  /// `ask(entry, buffer, size, found)` is a reentrant call, which gives ERANGE for want of room. Throws std::bad_alloc.
  Entry* fill(const auto& ask) {
    room& kept = own_.front();
    std::vector<std::vector<char>> outgrown;  // the question may point into the last answer
    Entry* found = nullptr;
    while (ask(&kept.entry, kept.buffer.data(), kept.buffer.size(), &found) == ERANGE)
      outgrown.push_back(std::exchange(kept.buffer, std::vector<char>(2 * kept.buffer.size())));
    return found;
  }

 private:
  struct room {
    Entry entry{};
    std::vector<char> buffer = std::vector<char>(1024);
  };

  static std::forward_list<room>& spare() {
    static auto* const all = new std::forward_list<room>;
    return *all;
  }

  std::forward_list<room>& spare_ = spare();
  std::forward_list<room> own_;  // just one
};

}  // namespace weft::detail
