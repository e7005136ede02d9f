#pragma once

#include <curl/curl.h>

#include <atomic>
#include <memory>
#include <string>

class curl_client {
 public:
  /// `sent` counts the requests that have gone out.
  explicit curl_client(std::atomic<int>* sent = nullptr) : easy_(curl_easy_init(), curl_easy_cleanup) {
    auto* easy = easy_.get();
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, append);
    curl_easy_setopt(easy, CURLOPT_VERBOSE, sent ? 1L : 0L);
    curl_easy_setopt(easy, CURLOPT_DEBUGDATA, sent);
    curl_easy_setopt(easy, CURLOPT_DEBUGFUNCTION, count_requests);
  }

  /// The reply's body, or the client's error in brackets.
  std::string get(const std::string& url) {
    std::string body;
    curl_easy_setopt(easy_.get(), CURLOPT_URL, url.c_str());
    curl_easy_setopt(easy_.get(), CURLOPT_WRITEDATA, &body);
    const CURLcode code = curl_easy_perform(easy_.get());
    return code == CURLE_OK ? body : "[" + std::string(curl_easy_strerror(code)) + "]";
  }

  std::string post(const std::string& url, const std::string& text) {
    curl_easy_setopt(easy_.get(), CURLOPT_COPYPOSTFIELDS, text.c_str());
    return get(url);
  }

  long status() const {
    long code = 0;
    return curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &code), code;
  }

 private:
  static size_t append(char* data, size_t, size_t size, void* body) {
    return static_cast<std::string*>(body)->append(data, size), size;
  }
  static int count_requests(CURL*, curl_infotype kind, char*, size_t, void* count) {
    return *static_cast<std::atomic<int>*>(count) += kind == CURLINFO_HEADER_OUT, 0;
  }

  std::unique_ptr<CURL, void (*)(CURL*)> easy_;
};
