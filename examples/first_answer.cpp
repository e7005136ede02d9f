// Asks three replicas, takes the first answer, and cancels the others. One deadline bounds it all.
#include <atomic>
#include <cstdio>
#include <string>
#include <weft/weft.hpp>

using namespace std::chrono_literals;

std::atomic<int> cancelled = 0;

void ask(const char* replica, std::chrono::milliseconds latency, const weft::channel<std::string>& answers) {
  const auto replied = weft::this_fiber::sleep_for(latency);  // stands for the request
  if (replied) answers.send(replica);
  if (replied.error() == std::errc::operation_canceled) ++cancelled;
}

weft::result<std::string> first_answer() {
  const weft::deadline limit(10s);
  const weft::channel<std::string> answers;
  weft::task_group requests;  // made under the deadline, so its children have it too
  requests.go(ask, "far", 20s, answers);
  requests.go(ask, "near", 10ms, answers);
  requests.go(ask, "overloaded", 60s, answers);
  return answers.recv();
}  // the group cancels the losers, and waits for them

int main() {
  const auto answer = weft::run(first_answer);
  if (!answer) return std::printf("no answer: %s\n", answer.error().message().c_str()), 1;
  std::printf("%s answered, and %d others were cancelled\n", answer->c_str(), cancelled.load());
}
