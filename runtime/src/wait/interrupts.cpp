#include "runtime/src/wait/interrupts.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <mutex>
#include <weft/detail/misuse.hpp>

#include "runtime/src/fiber/fiber.hpp"

namespace weft::detail {
namespace {

// Relaxed: whatever orders a loan before an interrupted wait also orders their accesses to this one word.
constinit atomic<std::uint64_t> interrupted_waits{0};

std::shared_ptr<shared_deadline> inherited_by(const fiber& self) {
  return self.inherited_deadline ? self.inherited_deadline->shared_from_this() : nullptr;
}

}  // namespace

bool is_out_of_time(const fiber& self) noexcept {
  for (clock::time_point due = interrupt_sources_of(self).deadline; self.horizon.has_passed(due);) {
    for (const interrupt_scope* scope = self.scope; scope; scope = scope->outer()) scope->ask_other_clock();
    if (self.inherited_deadline) self.inherited_deadline->ask_other_clocks();
    const clock::time_point passed = std::exchange(due, interrupt_sources_of(self).deadline);
    if (due <= passed) return true;
  }
  return false;
}

std::errc find_interrupt(const fiber& self) noexcept {
  std::errc reason = self.cancelled.load(acquire);
  if (reason == std::errc{} || !interrupt_sources_of(self).can_cancel)
    reason = is_out_of_time(self) ? std::errc::timed_out : std::errc{};
  if (reason != std::errc{}) note_interrupt(self);
  return reason;
}

void note_interrupt(const fiber& self) noexcept {
  take_on_interrupt(self, interrupted_waits.fetch_add(1, relaxed) + 1);
}

std::uint64_t interrupts_so_far() noexcept { return interrupted_waits.load(relaxed); }

std::uint64_t latest_interrupt_of(const fiber& self) noexcept {
  return self.interrupted_identity == self.identity() ? self.latest_interrupt : 0;
}

void take_on_interrupt(const fiber& joiner, std::uint64_t number) noexcept {
  if (number <= latest_interrupt_of(joiner)) return;
  joiner.latest_interrupt = number;
  joiner.interrupted_identity = joiner.identity();
  if (joiner.extras && joiner.extras->watched_interrupt) joiner.extras->watched_interrupt->store(number, relaxed);
}

void leave_interrupt_for_joiners(const fiber& child, atomic<std::uint64_t>& of_children) noexcept {
  const std::uint64_t own = latest_interrupt_of(child);
  if (own == 0) return;
  for (std::uint64_t seen = of_children.load(relaxed); seen < own;)
    if (of_children.compare_exchange_weak(seen, own, relaxed)) return;
}

void claim_joiners(wait_list& joiners, const atomic<std::uint64_t>& of_children, wakeups& woken) noexcept {
  const std::uint64_t number = of_children.load(relaxed);
  if (number == 0) return joiners.claim_all(woken);
  while (const wait_link* link = joiners.claim_first(woken)) take_on_interrupt(*link->owner, number);
}

std::shared_ptr<shared_deadline> deadline_for_children() {
  const fiber& self = current_fiber();
  return self.scope ? self.scope->share() : inherited_by(self);
}

interrupt_scope::interrupt_scope(clock::time_point when, bool is_shield, other_clock_time asked) noexcept
    : when_(when), asked_(asked), owner_(&current_fiber()), outer_(owner_->scope), is_shield_(is_shield) {
  owner_->scope = this;
}

interrupt_scope::~interrupt_scope() {
  // A scope in a std::optional or on the heap need not be the innermost.
  interrupt_scope** link = &current_fiber().scope;
  for (; *link != this; link = &(*link)->outer_)
    if (!*link) misuse("a deadline or shield was destroyed by another fiber than the one that made it");
  *link = outer_;
  // The reset that ended the owner's wait may still be running.
  lock_.wait_until_free();
  if (shared_) shared_->freeze();
}

void interrupt_scope::ask_other_clock() const noexcept {
  const std::lock_guard guard(lock_);
  if (asked_) when_.store(asked_.put_off(when_.load(relaxed)), relaxed);
}

bool interrupt_scope::has_passed() const noexcept {
  const clock::time_point now = clock::now();
  if (when() > now) return false;
  ask_other_clock();
  return when() <= now;
}

void interrupt_scope::reset(clock::time_point when, other_clock_time asked) noexcept {
  wakeups woken;
  const std::lock_guard guard(lock_);
  asked_ = asked;
  if (when >= when_.load(relaxed)) {
    // Those who wait wake at the old time, and find the new one.
    when_.store(when, relaxed);
  } else {
    // Sequentially consistent: the owner opens its wait and then reads the time, so it sees this store or is woken to
    // recheck.
    when_.exchange(when, seq_cst);
    if (owner_) owner_->wake_to_recheck(woken);
  }
  if (shared_) shared_->reset({when, asked}, woken);
}

void interrupt_scope::hand_to(fiber* owner) noexcept {
  const std::lock_guard guard(lock_);
  owner_ = owner;
}

interrupt_scope* interrupt_scope::detach_down_to(const interrupt_scope* kept, fiber& owner) noexcept {
  interrupt_scope* innermost = owner.scope;
  interrupt_scope** link = &innermost;
  for (; *link != kept; link = &(*link)->outer_) {
    if (!*link) misuse("a generator destroyed a deadline or shield of the fiber that resumed it");
    (*link)->hand_to(nullptr);
  }
  owner.scope = std::exchange(*link, nullptr);
  return innermost;
}

void interrupt_scope::attach(interrupt_scope* innermost, fiber& owner) noexcept {
  interrupt_scope** link = &innermost;
  for (; *link; link = &(*link)->outer_) (*link)->hand_to(&owner);
  *link = owner.scope;
  owner.scope = innermost;
}

std::shared_ptr<shared_deadline> interrupt_scope::share() {
  boost::container::small_vector<interrupt_scope*, 8> inside_out;
  interrupt_scope* scope = this;
  for (; scope && !scope->is_shield_; scope = scope->outer_) inside_out.push_back(scope);
  std::shared_ptr<shared_deadline> shared = scope ? nullptr : inherited_by(*owner_);
  for (; !inside_out.empty(); inside_out.pop_back()) {
    inside_out.back()->share_under(shared);
    shared = inside_out.back()->shared_;
  }
  return shared;
}

void interrupt_scope::share_under(const std::shared_ptr<shared_deadline>& outer) {
  if (shared_ && shared_->was_made_under(outer)) return;
  auto made = std::make_shared<shared_deadline>(outer);
  if (shared_) made->make_room_to_succeed(*shared_);
  wakeups nobody;
  const std::lock_guard guard(lock_);
  made->reset({when_.load(relaxed), asked_}, nobody);
  if (shared_) made->succeed(std::move(shared_));
  shared_ = std::move(made);
}

}  // namespace weft::detail
