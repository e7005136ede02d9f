// A descriptor's readiness can't be handed over as a value is. So this asks the kernel, tries every case, waits in the
// descriptors' lists and the other cases' together, and starts again unless a waker has completed one of the others.
#include <boost/container/small_vector.hpp>

#include "runtime/src/base/system_call.hpp"
#include "runtime/src/poll/descriptor_watch.hpp"
#include "sync/src/select_steps.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t usual_cases = 8;

class descriptor_cases {
 public:
  explicit descriptor_cases(std::span<select_case> cases) {
    for (const select_case& each : cases) {
      if (each.what != select_case::kind::descriptor) continue;
      auto& interest = object_of<descriptor_interest>(each);
      interest.key != 0 ? void(interest.fd = number_of(interest.key))
                        : void(interest.key = descriptor::key_of(interest.fd));
      interests_.push_back(&interest);
      watched_descriptor& one = watched_.emplace_back();
      one.fd = interest.fd, one.key = interest.key, one.events = events_for(interest.wanted);
    }
  }

  std::span<const watched_descriptor> watched() const noexcept { return {watched_.data(), watched_.size()}; }

  /// Marks those that are ready.
  result<void> look() {
    boost::container::small_vector<pollfd, usual_cases> set;
    for (const watched_descriptor& each : watched_) set.push_back({each.fd, each.events, 0});
    if (const long failed = poll_now({set.data(), set.size()})) return error_of(failed);
    for (std::size_t index = 0; index < set.size(); ++index) {
      descriptor_interest& one = *interests_[index];
      if (one.is_ready) continue;
      const bool was_closed = one.key != 0 && !descriptor::of(one.key).is_open(one.key);
      if (one.fd < 0 || was_closed || set[index].revents & POLLNVAL) return std::errc::bad_file_descriptor;
      one.is_ready = set[index].revents != 0;
    }
    tell_tsan_of_socket_read();
    return {};
  }

 private:
  static short events_for(descriptor_interest::wish wanted) noexcept {
    using enum descriptor_interest::wish;
    return static_cast<short>(wanted == read ? POLLIN : wanted == write ? POLLOUT : POLLRDHUP);
  }

  boost::container::small_vector<descriptor_interest*, usual_cases> interests_;
  boost::container::small_vector<watched_descriptor, usual_cases> watched_;
};

/// One wait of the other cases.
class other_cases final : public other_lists {
 public:
  other_cases(fiber& self, case_list cases, spent_element& spent) : self_(self), cases_(cases), spent_(spent) {
    for (select_case* each : cases)
      if (each->seat.list) seats_.push_back(&each->seat);
  }

  select_case* completed() const noexcept { return completed_; }

 private:
  wait_reason reason() const noexcept override { return {"select", &cases_, describe_cases}; }
  std::span<wait_seat* const> seats() const noexcept override { return {seats_.data(), seats_.size()}; }
  bool try_under_locks() override {
    completed_ =
        first_in_random_order(self_, cases_, [&](select_case& one) { return complete_seated(one, woken_, spent_); });
    return completed_ != nullptr;
  }
  void after(const waiter& wait) noexcept override { completed_ = completed_by_waker(cases_, wait); }

  fiber& self_;
  case_list cases_;
  spent_element& spent_;
  boost::container::small_vector<wait_seat*, usual_cases> seats_;
  select_case* completed_ = nullptr;
  wakeups woken_;
};

bool is_time_limit(const select_case& entry) noexcept {
  using enum select_case::kind;
  return entry.what == time || entry.what == other_time ||
         (entry.what == timeout && entry.timeout != clock::duration());
}

}  // namespace

result<std::size_t> select_with_descriptors(std::span<select_case> cases, std::span<select_case*> order) {
  descriptor_cases descriptors(cases);
  if (descriptors.watched().empty()) return select_one(cases, order);
  fiber& self = enter_wait();
  auto position_of = [&](const select_case* chosen) {
    // As after a deadline, a reply may still be on its way.
    if (is_time_limit(*chosen)) note_interrupt(self);
    return static_cast<std::size_t>(chosen - cases.data());
  };
  if (const std::errc reason = pending_interrupt(self); reason != std::errc{}) return reason;
  list_as_written(cases, order);
  spent_element spent;
  bool has_seats = false;
  for (const last_resort fallback(cases);;) {
    if (const result<void> looked = descriptors.look(); !looked) return failure{looked};
    if (const select_case* ready =
            first_in_random_order(self, order, [&](select_case& one) { return try_alone(one, spent); }))
      return position_of(ready);
    if (fallback.chosen && has_passed(fallback.when)) return position_of(fallback.chosen);

    clock::time_point until = fallback.when;
    for (const select_case& each : cases) until = std::min(until, next_chance_of(each));
    if (!std::exchange(has_seats, true)) make_seats(cases);
    other_cases others(self, order, spent);
    const result<void> waited = await_any_beside(others, descriptors.watched(), until);
    if (others.completed()) return position_of(others.completed());
    if (!waited) return failure{waited};
  }
}

}  // namespace weft::detail
