#include "runtime/src/queues/tree_stack.hpp"

#include <algorithm>
#include <utility>

namespace weft::detail {

void tree_stack::reverse_fork() noexcept {
  for (std::size_t high = size() - 1, low = size() - std::exchange(open_fork_, 0); low < high;)
    std::swap(at(low++), at(high--));
}

runnable& tree_stack::pop_bottom() noexcept {
  runnable& oldest = count_out(*at(0));
  ++bottom_;
  open_fork_ = std::min(open_fork_, size());
  oldest.tree_age = age();
  return oldest;
}

runnable* tree_stack::take_oldest() noexcept {
  const auto guard = hold();
  return empty() ? nullptr : &pop_bottom();
}

runnable_list tree_stack::take_oldest_few() noexcept {
  const auto guard = hold();
  close_fork();
  std::array<runnable*, widest_fork> oldest{};
  std::size_t count = 0;
  while (count < oldest.size() && !empty() && (count == 0 || !(oldest[0]->started || at(0)->started)))
    oldest[count++] = &pop_bottom();
  runnable_list taken;
  while (count > 0) taken.push(*oldest[--count]);
  return taken;
}

runnable_list tree_stack::take_open_fork() noexcept {
  const auto guard = hold();
  const std::size_t count = open_fork_;
  close_fork();
  runnable_list taken;
  while (taken.size() < count) taken.push(pop());
  return taken;
}

runnable_list tree_stack::take_newest_jobs() noexcept {
  const auto guard = hold();
  close_fork();
  runnable_list taken;
  while (!empty() && !at(size() - 1)->started) taken.push(pop());
  return taken;
}

runnable* tree_stack::pack(runnable* top) noexcept {
  const auto guard = hold();
  if (empty()) return top;
  close_fork();
  if (!top) top = &pop();
  runnable_list rest;
  while (!empty()) rest.push(pop());
  top->rest_of_tree = rest.front();
  top->tree_age = std::max<std::uint16_t>(age(), 1);
  return top;
}

void tree_stack::unpack(runnable& top) noexcept {
  set_age(std::exchange(top.tree_age, 0));
  if (!top.rest_of_tree) return;
  const auto guard = hold();
  std::size_t count = 0;
  std::uint32_t jobs = 0;
  for (runnable* item = std::exchange(top.rest_of_tree, nullptr); item; item = item->next, ++count) {
    --bottom_;
    at(0) = item;
    if (!item->started) ++jobs;
  }
  size_.store(count, relaxed);
  jobs_.store(jobs, relaxed);
}

}  // namespace weft::detail
