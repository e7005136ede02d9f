// Every channel call is a chanalt. Whoever finds a waiter moves the element for it, and then makes it ready.
#include <algorithm>
#include <deque>
#include <list>
#include <random>
#include <span>
#include <vector>

#include "turns.hpp"

using namespace weft::libtask;

namespace weft::libtask {

struct waiting_alt;

struct offer {
  waiting_alt* owner;
  Alt* own_case;
};

using offers = std::list<offer>;

struct waiting_alt {
  Task& task;
  std::vector<std::pair<offers*, offers::iterator>> places{};
  Alt* done = nullptr;
};

}  // namespace weft::libtask

struct Channel {
  std::size_t element_size, capacity;
  std::size_t count = 0;
  std::deque<char> buffered{};
  offers senders{}, receivers{};
};

namespace {

bool is_case(const Alt& one) noexcept { return one.c && (one.op == CHANSND || one.op == CHANRCV); }

bool is_ready(const Alt& one) noexcept {
  if (!is_case(one)) return false;
  if (one.op == CHANSND) return !one.c->receivers.empty() || one.c->count < one.c->capacity;
  return !one.c->senders.empty() || one.c->count > 0;
}

/// Ends the wait of the oldest, and gives its buffer.
void* claim_first(offers& waiting) {
  const auto [owner, own_case] = waiting.front();
  for (const auto& [list, position] : owner->places) list->erase(position);
  owner->done = own_case;
  make_ready(owner->task);
  return own_case->v;
}

void put(Channel& channel, const void* from) {
  channel.buffered.resize(channel.buffered.size() + channel.element_size);
  const auto size = static_cast<std::ptrdiff_t>(channel.element_size);
  if (from) std::copy_n(static_cast<const char*>(from), size, channel.buffered.end() - size);
  ++channel.count;
}

void take(Channel& channel, void* into) {
  const auto size = static_cast<std::ptrdiff_t>(channel.element_size);
  if (into) std::copy_n(channel.buffered.begin(), size, static_cast<char*>(into));
  channel.buffered.erase(channel.buffered.begin(), channel.buffered.begin() + size);
  --channel.count;
}

// Every element passes through the buffer, which for that moment may hold one more than its capacity.
void carry_out(const Alt& one) {
  Channel& channel = *one.c;
  if (one.op == CHANSND) {
    put(channel, one.v);
    if (!channel.receivers.empty()) take(channel, claim_first(channel.receivers));
  } else {
    if (!channel.senders.empty()) put(channel, claim_first(channel.senders));
    take(channel, one.v);
  }
}

Alt* pick_ready(std::span<Alt> cases) {
  static std::minstd_rand random;
  Alt* picked = nullptr;
  for (unsigned seen = 0; Alt & each : cases)
    if (is_ready(each) && random() % ++seen == 0) picked = &each;
  return picked;
}

Alt* wait_for_any(std::span<Alt> cases) {
  waiting_alt self{running()};
  for (Alt& each : cases) {
    if (!is_case(each)) continue;
    offers& list = each.op == CHANSND ? each.c->senders : each.c->receivers;
    self.places.emplace_back(&list, list.insert(list.end(), {&self, &each}));
  }
  suspend("on a channel");
  return self.done;
}

int one_case(Channel* channel, unsigned op, void* value, unsigned ending) {
  if (!channel) fail("a send or receive on a null channel");
  Alt cases[] = {{channel, value, op}, {nullptr, nullptr, ending}};
  return chanalt(cases) < 0 ? -1 : 1;
}

template <class Word>
Channel* of_words(Channel* channel) {
  if (channel && channel->element_size > sizeof(Word))
    fail("a pointer or a long was used on a channel whose elements have %zu bytes", channel->element_size);
  return channel;
}

template <class Word>
Word receive_word(Channel* channel, unsigned ending) {
  Word value{};
  one_case(of_words<Word>(channel), CHANRCV, &value, ending);
  return value;
}

template <class Word>
int send_word(Channel* channel, Word value, unsigned ending) {
  return one_case(of_words<Word>(channel), CHANSND, &value, ending);
}

}  // namespace

Channel* chancreate(int element_size, int count) {
  if (element_size < 0 || count < 0) fail("chancreate(%d, %d): neither may be negative", element_size, count);
  return new Channel{static_cast<std::size_t>(element_size), static_cast<std::size_t>(count)};
}

// Those who wait on it wait on for their other cases, if they have any.
void chanfree(Channel* channel) {
  if (!channel) return;
  for (offers* list : {&channel->senders, &channel->receivers})
    for (const offer& each : *list) std::erase_if(each.owner->places, [&](auto place) { return place.first == list; });
  delete channel;
}

int chanalt(Alt* cases) {
  Alt* end = cases;
  for (; end->op != CHANEND && end->op != CHANNOBLK; ++end)
    if (end->op > CHANNOBLK) fail("chanalt: case %td has the unknown op %u", end - cases, end->op);
  Alt* done = pick_ready({cases, end});
  if (done) {
    carry_out(*done);
  } else if (end->op == CHANEND) {
    done = wait_for_any({cases, end});
  }
  return done ? static_cast<int>(done - cases) : -1;
}

int chansend(Channel* channel, void* from) { return one_case(channel, CHANSND, from, CHANEND); }
int chanrecv(Channel* channel, void* into) { return one_case(channel, CHANRCV, into, CHANEND); }
int channbsend(Channel* channel, void* from) { return one_case(channel, CHANSND, from, CHANNOBLK); }
int channbrecv(Channel* channel, void* into) { return one_case(channel, CHANRCV, into, CHANNOBLK); }

int chansendp(Channel* channel, void* value) { return send_word(channel, value, CHANEND); }
void* chanrecvp(Channel* channel) { return receive_word<void*>(channel, CHANEND); }
int channbsendp(Channel* channel, void* value) { return send_word(channel, value, CHANNOBLK); }
void* channbrecvp(Channel* channel) { return receive_word<void*>(channel, CHANNOBLK); }

int chansendul(Channel* channel, unsigned long value) { return send_word(channel, value, CHANEND); }
unsigned long chanrecvul(Channel* channel) { return receive_word<unsigned long>(channel, CHANEND); }
int channbsendul(Channel* channel, unsigned long value) { return send_word(channel, value, CHANNOBLK); }
unsigned long channbrecvul(Channel* channel) { return receive_word<unsigned long>(channel, CHANNOBLK); }
